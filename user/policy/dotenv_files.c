#include "policy/dotenv_files.h"

#include <fnmatch.h>

#include "base/json.h"
#include "base/path.h"
#include "os/file.h"
#include "policy/project_state.h"

static const char DOTENV_TABLE[] = {
#embed "policy/dotenv.json" suffix(, 0)
};

static constexpr size_t MAX_DEPTH = 3;
static constexpr size_t MAX_PROBED_DEPTH = 1; /* once MAX_TOTAL_BYTES are read */
static constexpr size_t MAX_DIRECTORY_COUNT = 256;
/* These count the bytes that getdents64() returns, which are about 32 for each entry. */
static constexpr size_t MAX_DIRECTORY_BYTES = 16 * KIB;
static constexpr size_t MAX_TOTAL_BYTES = 128 * KIB;

typedef struct {
    Policy *policy;
    const cJSON *table;
    Strings queues[MAX_DEPTH + 1]; /* the directories to search, by depth */
    Map queued_paths;
    size_t directory_count, byte_count;
} Search;

static bool table_has_name(const cJSON *table, const char *key, const char *name)
{
    JSON_EACH(item, json_get(table, key))
        if (streq(item->valuestring, name))
            return true;
    return false;
}

static bool table_has_pattern(const cJSON *table, const char *key, const char *name)
{
    JSON_EACH(pattern, json_get(table, key))
        if (fnmatch(pattern->valuestring, name, 0) == 0)
            return true;
    return false;
}

static bool matches_name(const cJSON *table, const char *name)
{
    /* Every pattern passes this far cheaper test. */
    return (strstr(name, "env") || *name == '.') && table_has_pattern(table, "patterns", name) &&
           !table_has_pattern(table, "excludedPatterns", name);
}

bool dotenv_files_match_name(const char *name)
{
    AUTO(cJSON_Delete) cJSON *table = check_alloc(cJSON_Parse(DOTENV_TABLE));
    return matches_name(table, name);
}

static void add_file(const Search *search, const char *directory, const char *name)
{
    AUTO(free) char *path = path_join(directory, name);
    FileFormat format = format_detect(path);
    config_files_add(&search->policy->config_files, directory, name,
                     format == FORMAT_UNKNOWN ? FORMAT_DOTENV : format, CONFIG_SETTINGS);
}

static void queue_directory(Search *search, const char *parent, const char *name, size_t depth)
{
    if (depth > MAX_DEPTH || search->queues[depth].len >= MAX_DIRECTORY_COUNT)
        return;
    AUTO(free) char *path = path_join(parent, name);
    if (map_add(&search->queued_paths, 0, bytes_from_string(path)))
        strings_append_owned(&search->queues[depth], TAKE(path));
}

static void visit_entry(Search *search, int fd, const char *directory, const struct dirent64 *entry,
                        size_t depth)
{
    const char *name = entry->d_name;
    int type = entry->d_type == DT_UNKNOWN ? entry_type(fd, name) : entry->d_type;
    if ((type == DT_REG || type == DT_LNK) && matches_name(search->table, name))
        add_file(search, directory, name);
    if (type != DT_DIR || streq(name, ".") || streq(name, "..") ||
        table_has_name(search->table, "skippedDirectories", name))
        return;
    bool is_package = table_has_name(search->table, "packageDirectories", strrchr(directory, '/') + 1);
    queue_directory(search, directory, name, is_package ? depth : depth + 1);
}

/* Looks the usual names up in a directory that is too large to list. */
static void probe_directory(Search *search, int fd, const char *directory, size_t depth)
{
    JSON_EACH(name, json_get(search->table, "usualNames"))
        if (entry_type(fd, name->valuestring) >= 0)
            add_file(search, directory, name->valuestring);
    JSON_EACH(name, json_get(search->table, "packageDirectories"))
        if (depth == 0 && entry_type(fd, name->valuestring) == DT_DIR)
            queue_directory(search, directory, name->valuestring, depth + 1);
}

static void search_directory(Search *search, const char *directory, size_t depth)
{
    if (search->byte_count >= MAX_TOTAL_BYTES && depth > MAX_PROBED_DEPTH)
        return;
    search->directory_count++;
    AUTO(close) int fd = negative_errno(open(directory, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (fd < 0)
        return;
    alignas(struct dirent64) char entries[4 * KIB];
    for (size_t byte_count = 0; byte_count < MAX_DIRECTORY_BYTES && search->byte_count < MAX_TOTAL_BYTES;) {
        int size = negative_errno(getdents64(fd, entries, sizeof(entries)));
        if (size == 0)
            return;
        if (size < 0)
            break;
        byte_count += (size_t)size;
        search->byte_count += (size_t)size;
        for (int offset = 0; offset < size;) {
            const struct dirent64 *entry = (const void *)(entries + offset);
            visit_entry(search, fd, directory, entry, depth);
            offset += entry->d_reclen;
        }
    }
    probe_directory(search, fd, directory, depth);
}

/* The host can create one of `rootNames` during the session, so they are listed while they are absent. */
static void add_root(Search *search, const char *directory)
{
    JSON_EACH(name, json_get(search->table, "rootNames"))
        add_file(search, directory, name->valuestring);
    queue_directory(search, directory, "", 0);
}

static void read_remembered_paths(const BaseDirectories *directories, Strings *into)
{
    AUTO(buffer_clear) Buffer text = {};
    AUTO(free) char *record = project_state_get_path(directories, PROJECT_STATE_DOTENV);
    const char *root = base_directories_get_root(directories);
    (void)file_read(record, MIB, &text);
    for (Bytes rest = buffer_bytes(&text); rest.len > 0;) {
        AUTO(free) char *name = bytes_copy(bytes_split_next(&rest, '\0'));
        AUTO(free) char *path = path_join(root, name);
        if (path_strip_prefix(path, root) && entry_type(AT_FDCWD, path) >= 0)
            strings_add_unique(into, path);
    }
}

int dotenv_files_remember(const Policy *policy, const FileOverrides *overrides)
{
    const BaseDirectories *directories = &policy->directories;
    const char *root = base_directories_get_root(directories);
    AUTO(cJSON_Delete) cJSON *table = nullptr;
    AUTO(strings_clear) Strings paths = {};
    read_remembered_paths(directories, &paths);
    size_t known_count = paths.len;
    VEC_EACH(override, overrides) {
        if (!override->hides_secret || !path_strip_prefix(override->path, root))
            continue;
        if (!table)
            table = check_alloc(cJSON_Parse(DOTENV_TABLE));
        if (matches_name(table, strrchr(override->path, '/') + 1))
            strings_add_unique(&paths, override->path);
    }
    if (paths.len == known_count)
        return 0;
    AUTO(buffer_clear) Buffer text = {};
    AUTO(free) char *record = project_state_get_path(directories, PROJECT_STATE_DOTENV);
    AUTO(free) char *parent = path_join(record, "..");
    AUTO(close) int directory = directory_make(parent);
    TRY(directory);
    VEC_EACH(path, &paths)
        buffer_add(&text, (Bytes){*path, strlen(*path) + 1});
    return file_replace(record, 0600, buffer_bytes(&text));
}

void dotenv_files_add(Policy *policy)
{
    const BaseDirectories *directories = &policy->directories;
    if (!policy->standard_preset || policy->paths.writes_are_open)
        return;
    AUTO(cJSON_Delete) cJSON *table = check_alloc(cJSON_Parse(DOTENV_TABLE));
    Search search = {.policy = policy, .table = table};
    add_root(&search, directories->project);
    if (directories->git_root && !strings_contain(&directories->homes, directories->git_root))
        add_root(&search, directories->git_root);
    for (size_t depth = 0; depth <= MAX_DEPTH; depth++) {
        Strings *queue = &search.queues[depth];
        for (size_t i = 0; i < queue->len && search.directory_count < MAX_DIRECTORY_COUNT; i++)
            search_directory(&search, queue->items[i], depth);
        strings_clear(queue);
    }
    map_clear(&search.queued_paths);
    AUTO(strings_clear) Strings remembered_paths = {};
    read_remembered_paths(directories, &remembered_paths);
    VEC_EACH(path, &remembered_paths)
        add_file(&search, "/", *path);
}
