#include "policy/settings/settings.h"

#include <fnmatch.h>

#include "base/path.h"
#include "os/file.h"
#include "policy/settings/schema.h"

typedef struct {
    Settings *settings;
    Strings *paths;
    Diagnostics *diagnostics;
} Loader;

int settings_add_text(Settings *settings, Scope scope, const char *path, Bytes text, Diagnostics *diagnostics)
{
    SettingsFile file = {.scope = scope, .path = path};
    TRY(json_parse(path, text, diagnostics, &file.document));
    return schema_check(VEC_PUSH(settings, file), diagnostics);
}

static int read_text(Scope scope, const char *path, Buffer *into)
{
    if (scope == SCOPE_FLAG) { /* may be a pipe, as in --settings <(...) */
        AUTO(close) int fd = negative_errno(open(path, O_RDONLY | O_CLOEXEC));
        TRY(fd);
        return fd_read_all(fd, SETTINGS_MAX_BYTES, into);
    }
    int r = file_read(path, SETTINGS_MAX_BYTES, into);
    /* A sticky directory is a running session's mount point for the absent file. */
    struct stat status;
    if (r == -EISDIR && stat(path, &status) == 0 && status.st_mode & S_ISVTX)
        return 0;
    /* A dangling symbolic link is an error, unlike an absent file. */
    return error_is_absent(r) && entry_type(AT_FDCWD, path) < 0 ? 0 : r;
}

static int load_file(const Loader *loader, Scope scope, char *owned_path)
{
    const char *path = strings_append_owned(loader->paths, owned_path);
    AUTO(buffer_clear) Buffer text = {.sensitive = true};
    int r = read_text(scope, path, &text);
    if (r == -EFBIG)
        return diagnostics_set_error(loader->diagnostics, r, "%s: a settings file can be 8 MiB at most",
                                     path);
    if (r == -ENODEV)
        return diagnostics_set_error(loader->diagnostics, r, "%s: not a regular file", path);
    TRY_OR(loader->diagnostics, r, "cannot read %s", path);
    if (text.len == 0)
        return 0;
    TRY(settings_add_text(loader->settings, scope, path, buffer_bytes(&text), loader->diagnostics));
    SettingsFile *file = &loader->settings->items[loader->settings->len - 1];
    /* A file with only white space or a byte order mark is empty too. */
    if (file->document.root)
        file->text = EXCHANGE(text, (Buffer){});
    else
        loader->settings->len--;
    return 0;
}

static int compare_names_descending(const void *a, const void *b)
{
    return strcmp(((const DirectoryEntry *)b)->name, ((const DirectoryEntry *)a)->name);
}

static int load_managed(const Loader *loader, const char *directory)
{
    AUTO(free) char *drop_ins = path_join(directory, "managed-settings.d");
    AUTO(listing_clear) DirectoryListing listing = {};
    int r = listing_read(AT_FDCWD, drop_ins, &listing);
    if (r < 0 && !error_is_absent(r))
        return diagnostics_set_errno(loader->diagnostics, r, "cannot list %s", drop_ins);
    if (listing.entries.len > 0)
        qsort(listing.entries.items, listing.entries.len, sizeof(DirectoryEntry), compare_names_descending);
    VEC_EACH(entry, &listing.entries)
        if (fnmatch("*.json", entry->name, FNM_PERIOD) == 0)
            TRY(load_file(loader, SCOPE_MANAGED, path_join(drop_ins, entry->name)));
    return load_file(loader, SCOPE_MANAGED, path_join(directory, "managed-settings.json"));
}

int settings_load(const BaseDirectories *directories, const Strings *flag_files, Strings *paths,
                  Diagnostics *diagnostics, Settings *into)
{
    const Loader loader = {.settings = into, .paths = paths, .diagnostics = diagnostics};
    if (!directories->workload)
        TRY(load_managed(&loader, directories->managed_directory));
    for (size_t i = flag_files->len; i-- > 0;)
        TRY(load_file(&loader, SCOPE_FLAG, path_make_absolute(flag_files->items[i])));

    if (directories->workload)
        return 0;

    TRY(load_file(&loader, SCOPE_LOCAL, path_join(directories->project, ".claude/settings.local.json")));
    if (directories->git_root && !streq(directories->git_root, directories->project))
        TRY(load_file(&loader, SCOPE_LOCAL, path_join(directories->git_root, ".claude/settings.local.json")));

    /* In the home directory, the project's file is the user's. */
    AUTO(free) char *project = path_join(directories->project, ".claude/settings.json");
    AUTO(free) char *user = path_join(directories->claude_directory, "settings.json");
    if (!streq(project, user))
        TRY(load_file(&loader, SCOPE_PROJECT, TAKE(project)));
    return load_file(&loader, SCOPE_USER, TAKE(user));
}

void settings_clear(Settings *settings)
{
    VEC_EACH(file, settings) {
        buffer_clear(&file->text);
        json_clear(&file->document);
    }
    free(settings->items);
}

Setting settings_find(const Settings *settings, const char *key, unsigned scopes, Diagnostics *diagnostics)
{
    Setting found = {};
    VEC_EACH(file, settings) {
        const cJSON *value = settings_get(file, key);
        if (value && scopes & 1U << file->scope && !found.value)
            found = (Setting){.file = file, .value = value};
        if (value && !(scopes & 1U << file->scope) && diagnostics) {
            source_warn(diagnostics, settings_locate_key(file, value),
                        "ignored %s: only %s settings can set it", value->string,
                        scopes == SCOPES_MANAGED ? "managed" : "user, --settings or managed");
            diagnostics_add_remedy(diagnostics, nullptr, UNTRUSTED_SCOPE_REMEDY);
        }
    }
    return found;
}

bool settings_is_true(const Settings *settings, const char *key, unsigned scopes, Diagnostics *diagnostics)
{
    return cJSON_IsTrue(settings_find(settings, key, scopes, diagnostics).value);
}

int settings_parse_permission(const SettingsFile *file, const cJSON *entry, const char *tool, bool deny,
                              Diagnostics *diagnostics, char **ret)
{
    Bytes rest = bytes_trim(bytes_from_string(entry->valuestring));
    Bytes name = bytes_split_next(&rest, '(');
    if (!bytes_equal_nocase(bytes_trim(name), tool) || rest.len == 0)
        return 0;
    if (bytes_equal(name, bytes_from_string(tool)) && rest.data[rest.len - 1] == ')') {
        *ret = bytes_copy(bytes_trim(bytes_truncate(rest, rest.len - 1)));
        return 1;
    }
    if (!deny)
        return 0;
    return source_error(diagnostics, settings_locate(file, entry), "\"%s\" is not of the form %s(...)",
                        entry->valuestring, tool);
}

char *settings_backup_path(const BaseDirectories *directories, unsigned index)
{
    return xasprintf("%s/settings.json.bak%s%.0u", directories->claude_directory, index ? "." : "", index);
}
