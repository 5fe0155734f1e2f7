#include "policy/home_toolchains.h"

#include "base/path.h"
#include "os/file.h"
#include "policy/home_config.h"
#include "policy/home_paths.h"

/* A link on PATH can lead to a virtualenv, whose links lead to an interpreter. */
static constexpr unsigned MAX_LINK_DEPTH = 2;

typedef struct {
    Policy *policy;
    const HomeTable *table;
    Map prefixes, directories; /* those that have been visited */
} ToolchainSearch;

/* Whether showing `path` would also show credentials, other projects, or what a tool must write. */
static bool is_too_broad(const ToolchainSearch *search, const char *path)
{
    const Policy *policy = search->policy;
    if (path_strip_prefix(policy->directories.project, path) ||
        path_strip_prefix(policy->directories.claude_directory, path))
        return true;
    VEC_EACH(directory, &search->table->shared_directories)
        if (path_strip_prefix(*directory, path))
            return true;
    VEC_EACH(tool, &search->table->tools)
        if (path_strip_prefix(tool->root, path))
            return true;
    VEC_EACH(rule, &policy->paths.rules)
        if (rule->effect == PATH_CREDENTIAL && rule->source.scope == SCOPE_PRESET &&
            path_strip_prefix(rule->pattern, path))
            return true;
    return false;
}

static void show_path(ToolchainSearch *search, const char *path)
{
    AUTO(strings_clear) Strings links = {};
    AUTO(free) char *real_path = home_path_resolve(search->policy, path, &links);
    if (!real_path || is_too_broad(search, real_path))
        return;
    VEC_EACH(link, &links)
        home_paths_add(search->policy, *link);
    home_paths_add(search->policy, real_path);
}

static void show_matches(ToolchainSearch *search, const char *directory, const cJSON *patterns)
{
    AUTO(strings_clear) Strings paths = {};
    JSON_EACH(pattern, patterns)
        home_table_list_matches(directory, pattern->valuestring, &paths);
    VEC_EACH(path, &paths)
        show_path(search, *path);
}

/* `prefix` has no symbolic links. Only the table's names are shown: a prefix can also be a project. */
static void add_prefix(ToolchainSearch *search, const char *prefix)
{
    Policy *policy = search->policy;
    if (!home_path_is_hidden(policy, prefix) || home_paths_contain(policy, prefix) ||
        strings_contain(&search->table->shared_directories, prefix) ||
        !map_add(&search->prefixes, 0, bytes_from_string(prefix)))
        return;
    const cJSON *document = search->table->document;
    show_matches(search, prefix, json_get(document, "prefix.show"));
    JSON_EACH(layout, json_get(document, "layouts")) {
        AUTO(free) char *marker = path_join(prefix, layout->string);
        if (entry_type(AT_FDCWD, marker) >= 0 && !home_path_is_untrusted(policy, marker))
            show_matches(search, prefix, layout);
    }
    if (!home_path_is_untrusted(policy, prefix))
        home_config_add_matches(policy, prefix, json_get(document, "prefix.config"));
}

static bool is_program_directory(const ToolchainSearch *search, const char *path)
{
    JSON_EACH(name, json_get(search->table->document, "programDirectories"))
        if (streq(basename(path), name->valuestring))
            return true;
    return false;
}

static bool is_program(const char *path)
{
    struct stat status;
    return negative_errno(lstat(path, &status)) == 0 && S_ISREG(status.st_mode) && status.st_mode & S_IXUSR;
}

/* Whether `listing` has no subdirectory, hidden file or config file, any of which can hold a credential. */
static bool has_only_programs(const DirectoryListing *listing)
{
    VEC_EACH(entry, &listing->entries) {
        if (*entry->name == '.' || (entry->type == DT_DIR && !streq(entry->name, "__pycache__")))
            return false;
        FileFormat format = strchr(entry->name, '.') ? format_detect(entry->name) : FORMAT_UNKNOWN;
        if (format != FORMAT_UNKNOWN && format != FORMAT_SHELL)
            return false;
    }
    return true;
}

static void add_directory(ToolchainSearch *search, const char *directory, unsigned depth);

static void add_link_target(ToolchainSearch *search, const char *link, unsigned depth)
{
    AUTO(strings_clear) Strings links = {};
    AUTO(free) char *program = home_path_resolve(search->policy, link, &links);
    if (!program || !is_program(program))
        return;
    VEC_EACH(hop, &links)
        home_paths_add(search->policy, *hop);
    if (!home_path_is_hidden(search->policy, program) || home_paths_contain(search->policy, program))
        return;
    AUTO(free) char *directory = path_join(program, "..");
    char *modules = strstr(directory, "/node_modules/");
    if (modules) {
        modules[strlen("/node_modules")] = '\0';
        show_path(search, directory);
    } else if (is_program_directory(search, directory) && depth < MAX_LINK_DEPTH) {
        add_directory(search, directory, depth + 1);
    } else {
        add_prefix(search, directory);
    }
    home_paths_add(search->policy, program);
}

/* `directory` has no symbolic links. */
static void add_directory(ToolchainSearch *search, const char *directory, unsigned depth)
{
    Policy *policy = search->policy;
    AUTO(listing_clear) DirectoryListing listing = {};
    bool is_in_home = home_path_is_hidden(policy, directory) || streq(directory, policy->directories.home);
    if (!is_in_home || home_paths_contain(policy, directory) ||
        !map_add(&search->directories, 0, bytes_from_string(directory)))
        return;
    bool has_prefix = is_program_directory(search, directory);
    /* WSL puts Windows' system directories, with thousands of programs, on PATH. */
    if (!has_prefix && !path_strip_prefix(directory, policy->directories.home))
        return;
    AUTO(free) char *prefix = path_join(directory, has_prefix ? ".." : ".");
    add_prefix(search, prefix);
    if (listing_read(AT_FDCWD, directory, &listing) < 0)
        return;
    if (has_prefix && has_only_programs(&listing))
        show_path(search, directory);
    bool is_shown = home_paths_contain(policy, directory);
    VEC_EACH(entry, &listing.entries) {
        if (*entry->name == '.' || (entry->type != DT_LNK && is_shown))
            continue;
        AUTO(free) char *path = path_join(directory, entry->name);
        if (entry->type == DT_LNK)
            add_link_target(search, path, depth);
        else if (is_program(path))
            home_paths_add(policy, path);
    }
}

/* Returns the real path of `entry`, an item of PATH or a variable's value, and shows the links on the way.
 * Returns nullptr unless it is an absolute path that exists. */
static char *resolve_entry(Policy *policy, const char *entry)
{
    AUTO(strings_clear) Strings links = {};
    char *real_path = entry && *entry == '/' ? home_path_resolve(policy, entry, &links) : nullptr;
    VEC_EACH(link, &links)
        if (real_path)
            home_paths_add(policy, *link);
    return real_path;
}

static void add_tool(ToolchainSearch *search, const HomeTool *tool)
{
    Policy *policy = search->policy;
    show_matches(search, tool->root, json_get(tool->entry, "show"));
    const char *name = json_text(tool->entry, "copy");
    AUTO(free) char *path = name ? path_join(tool->root, name) : nullptr;
    AUTO(free) char *directory = resolve_entry(policy, path);
    if (!directory || !path_strip_prefix(directory, policy->directories.home) ||
        is_too_broad(search, directory) || home_path_is_untrusted(policy, directory))
        return;
    strings_add_unique(&policy->home_copies, directory);
    map_add(&search->directories, 0, bytes_from_string(directory));
}

void home_toolchains_add(Policy *policy, const HomeTable *table)
{
    ToolchainSearch search = {.policy = policy, .table = table};
    VEC_EACH(tool, &table->tools)
        if (json_get(tool->entry, "show") && entry_type(AT_FDCWD, tool->root) >= 0)
            add_tool(&search, tool);
    JSON_EACH(variable, json_get(table->document, "prefixVariables")) {
        const char *value = base_directories_getenv(&policy->directories, variable->valuestring);
        AUTO(free) char *prefix = resolve_entry(policy, value);
        if (prefix)
            add_prefix(&search, prefix);
    }
    const char *search_path = base_directories_getenv(&policy->directories, "PATH");
    for (Bytes rest = bytes_from_string(search_path ? search_path : ""); rest.len > 0;) {
        AUTO(free) char *entry = bytes_copy(bytes_split_next(&rest, ':'));
        AUTO(free) char *directory = resolve_entry(policy, entry);
        if (directory)
            add_directory(&search, directory, 0);
    }
    map_clear(&search.prefixes);
    map_clear(&search.directories);
}

char *home_toolchains_resolve_search_path(const Policy *policy, const char *search_path)
{
    Buffer result = {};
    for (const char *start = search_path, *end;; start = end + 1) {
        end = strchrnul(start, ':');
        AUTO(free) char *entry = bytes_copy((Bytes){start, (size_t)(end - start)});
        AUTO(strings_clear) Strings links = {};
        AUTO(free) char *target = nullptr;
        if (*entry == '/' && !path_strip_prefix(entry, policy->directories.home))
            target = home_path_resolve(policy, entry, &links);
        bool is_replaced =
            target && links.len > 0 && home_paths_contain(policy, target) && !strchr(target, ':');
        buffer_format(&result, "%s%s", is_replaced ? target : entry, *end ? ":" : "");
        if (!*end)
            return buffer_take(&result);
    }
}
