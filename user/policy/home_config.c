#include "policy/home_config.h"

#include "base/path.h"
#include "os/file.h"
#include "policy/home_paths.h"

static constexpr size_t MAX_CONFIG_FILES = 1024;

static const char *const FORMAT_NAMES[FORMAT_COUNT] = {
    [FORMAT_SHELL] = "shell", [FORMAT_INI] = "ini", [FORMAT_JSON] = "json", [FORMAT_YAML] = "yaml",
    [FORMAT_TOML] = "toml",   [FORMAT_XML] = "xml", [FORMAT_TEXT] = "text",
};

/* The git settings whose value is a path. */
static const struct {
    const char *section, *key;
    FileFormat format; /* FORMAT_UNKNOWN for a directory of hooks */
} GIT_PATH_SETTINGS[] = {
    {.section = "include", .key = "path", .format = FORMAT_GIT_CONFIG},
    {.section = "includeIf", .key = "path", .format = FORMAT_GIT_CONFIG},
    {.section = "core", .key = "excludesFile", .format = FORMAT_TEXT},
    {.section = "core", .key = "attributesFile", .format = FORMAT_TEXT},
    {.section = "commit", .key = "template", .format = FORMAT_TEXT},
    {.section = "core", .key = "hooksPath", .format = FORMAT_UNKNOWN},
};

static FileFormat parse_format_name(const char *name)
{
    for (FileFormat format = 0; format < FORMAT_COUNT; format++)
        if (FORMAT_NAMES[format] && streq(FORMAT_NAMES[format], name))
            return format;
    return FORMAT_UNKNOWN;
}

/* A file that the preset denies is a store, of which the session still gets a copy. */
static ConfigKind get_config_kind(const Policy *policy, const char *path)
{
    PathMatch match;
    rule_tree_match(&policy->paths, path, &match);
    return match_denies(&match.state) & 1U << DENY_PRESET ? CONFIG_STORE : CONFIG_SETTINGS;
}

static void add_file(Policy *policy, const char *path, FileFormat format, ConfigKind kind)
{
    ConfigFiles *files = &policy->config_files;
    if (files->files.len < MAX_CONFIG_FILES && config_files_add(files, "/", path, format, kind))
        config_files_mark_user_config(files, files->files.len - 1);
}

void home_config_add_matches(Policy *policy, const char *directory, const cJSON *formats)
{
    JSON_EACH(entry, formats) {
        AUTO(strings_clear) Strings paths = {};
        home_table_list_matches(directory, entry->string, &paths);
        VEC_EACH(path, &paths)
            add_file(policy, *path, parse_format_name(entry->valuestring), get_config_kind(policy, *path));
    }
}

typedef struct {
    Policy *policy;
    const char *directory; /* of the config file */
} GitConfigScan;

/* Git runs only the executable files of a hooks directory. */
static void show_hooks(Policy *policy, const char *directory)
{
    AUTO(strings_clear) Strings paths = {};
    home_table_list_matches(directory, "*", &paths);
    VEC_EACH(path, &paths) {
        struct stat status;
        if (negative_errno(stat(*path, &status)) == 0 && S_ISREG(status.st_mode) && status.st_mode & S_IXUSR)
            home_paths_add_resolved(policy, *path);
    }
}

static void visit_git_setting(void *context, const ConfigField *field)
{
    const GitConfigScan *scan = context;
    Bytes subsection = field->section, section = bytes_split_next(&subsection, '.');
    ARRAY_EACH(setting, GIT_PATH_SETTINGS) {
        if (!bytes_equal_nocase(section, setting->section) || !bytes_equal_nocase(field->key, setting->key))
            continue;
        AUTO(free) char *value = bytes_copy(field->value);
        const char *in_home = skip_prefix(value, "~/");
        /* Only an include is relative to the config file. The others are relative to the work tree. */
        if (!*value || (!in_home && *value != '/' && setting->format != FORMAT_GIT_CONFIG))
            return;
        AUTO(free)
        char *path =
            in_home ? path_join(scan->policy->directories.home, in_home) : path_join(scan->directory, value);
        if (setting->format == FORMAT_UNKNOWN)
            show_hooks(scan->policy, path);
        else if (home_path_is_hidden(scan->policy, path))
            add_file(scan->policy, path, setting->format, CONFIG_SETTINGS);
    }
}

static void add_git_files(Policy *policy)
{
    /* The loop appends to the list, so it also scans the included files. */
    for (size_t index = 0; index < policy->config_files.files.len; index++) {
        ConfigFile file = policy->config_files.files.items[index];
        AUTO(buffer_clear) Buffer text = {.sensitive = true};
        AUTO(diagnostics_clear) Diagnostics unused = {};
        if (file.format != FORMAT_GIT_CONFIG || file_read(file.path, MIB, &text) < 0)
            continue;
        AUTO(free) char *directory = path_join(file.path, "..");
        GitConfigScan scan = {.policy = policy, .directory = directory};
        FieldVisitor visitor = {.visit = visit_git_setting, .context = &scan};
        (void)format_parse(FORMAT_GIT_CONFIG, file.path, buffer_bytes(&text), visitor, &unused);
    }
}

void home_config_add_files(Policy *policy, const HomeTable *table)
{
    VEC_EACH(tool, &table->tools)
        if (json_get(tool->entry, "config") && entry_type(AT_FDCWD, tool->root) >= 0)
            home_config_add_matches(policy, tool->root, json_get(tool->entry, "config"));
    add_git_files(policy);
}

void home_config_show_files(Policy *policy)
{
    VEC_EACH(file, &policy->config_files.files) {
        struct stat status;
        if (file->is_user_config && file->exists && file->kind != CONFIG_MASKED_ONLY &&
            home_path_is_hidden(policy, file->path) && negative_errno(stat(file->path, &status)) == 0 &&
            S_ISREG(status.st_mode))
            home_paths_add_resolved(policy, file->path);
    }
}
