#include "policy/config_discovery.h"

#include "base/path.h"
#include "os/file.h"
#include "policy/dotenv_files.h"
#include "policy/git_index.h"
#include "policy/git_objects.h"
#include "policy/paths/siblings.h"
#include "policy/shell_includes.h"
#include "secrets/rewrite.h"

/* The files, in a home or a project, that hold the variables, headers and arguments of MCP servers. */
static const char *const TOOL_FILES[] = {
    ".mcp.json", ".codex/config.toml", ".cursor/mcp.json", ".gemini/settings.json", ".vscode/mcp.json",
};

/* The directory of the previous file, which the next one usually shares. */
typedef struct {
    char *path, *real_path;
} DirectoryCache;

static void resolve_file(ConfigFile *file, DirectoryCache *cache)
{
    AUTO(free) char *directory = path_join(file->path, "..");
    if (!cache->path || !streq(cache->path, directory)) {
        free(cache->real_path);
        cache->real_path = entry_type(AT_FDCWD, directory) < 0 ? nullptr : path_resolve(directory);
        string_replace(&cache->path, directory);
    }
    int type = cache->real_path ? entry_type(AT_FDCWD, file->path) : -ENOENT;
    file->real_path = type == DT_LNK ? path_resolve(file->path) : nullptr;
    file->exists = type == DT_LNK ? file->real_path != nullptr : type >= 0;
    if (!file->real_path && cache->real_path)
        file->real_path = path_join(cache->real_path, strrchr(file->path, '/') + 1);
}

static void add_tool_files(Policy *policy, const char *directory)
{
    ARRAY_EACH(name, TOOL_FILES)
        if (directory)
            config_files_add(&policy->config_files, directory, *name, FORMAT_UNKNOWN, CONFIG_SETTINGS);
}

/* Where two entries name one file, the first decides its format. So those that a repository controls come
 * last, and of them the shell scripts, whose parser accepts any text. */
static int add_remaining_files(Policy *policy, Diagnostics *diagnostics)
{
    const BaseDirectories *directories = &policy->directories;
    size_t first_user_index = policy->config_files.files.len;
    AUTO(free) char *codex_home = base_directories_get_path(&policy->directories, "CODEX_HOME");
    if (codex_home)
        config_files_add(&policy->config_files, codex_home, "config.toml", FORMAT_TOML, CONFIG_SETTINGS);
    VEC_EACH(home, &directories->homes)
        add_tool_files(policy, *home);
    VEC_EACH(path, &policy->settings_paths)
        if (!path_strip_prefix(*path, "/dev/fd") && !path_strip_prefix(*path, "/proc") &&
            !streq(*path, "/dev/stdin"))
            config_files_add(&policy->config_files, "/", *path, FORMAT_JSON, CONFIG_SETTINGS);
    for (unsigned index = 0;; index++) {
        AUTO(free) char *backup = settings_backup_path(&policy->directories, index);
        if (access(backup, F_OK) == 0)
            config_files_add(&policy->config_files, "/", backup, FORMAT_JSON, CONFIG_SETTINGS);
        else if (index > 8) /* some may have been deleted */
            break;
    }
    config_files_mark_user_config(&policy->config_files, first_user_index);

    add_tool_files(policy, directories->project);
    add_tool_files(policy, directories->git_root);
    dotenv_files_add(policy);

    size_t first_index = policy->config_files.files.len;
    const char *const envrc_directories[] = {directories->home, directories->project, directories->git_root};
    ARRAY_EACH(directory, envrc_directories)
        if (*directory)
            config_files_add(&policy->config_files, *directory, ".envrc", FORMAT_SHELL, CONFIG_SETTINGS);
    /* direnv prompts before it runs a changed .envrc, and a repository must not decide what is protected. */
    return shell_includes_add(policy, first_index, /* protects= */ false, diagnostics);
}

int config_files_finish(Policy *policy, Diagnostics *diagnostics)
{
    if (policy->directories.workload)
        return 0;
    TRY(add_remaining_files(policy, diagnostics));
    AUTO(map_clear) Map real_paths = {};
    DirectoryCache cache = {};
    VEC_EACH(file, &policy->config_files.files) {
        PathMatch match;
        resolve_file(file, &cache);
        if (file->real_path && !map_add(&real_paths, 0, bytes_from_string(file->real_path)))
            free(TAKE(file->real_path));
        rule_tree_match(&policy->paths, file->real_path ? file->real_path : file->path, &match);
        unsigned denies = match_denies(&match.state) & DENIES_READ;
        file->is_overridden = denies != (file->kind == CONFIG_SETTINGS ? 0 : 1U << DENY_PRESET);
        if (file->kind == CONFIG_SETTINGS && file->format == FORMAT_DOTENV)
            file->is_overridden |= siblings_is_allowed(&policy->paths, &match);
    }
    free(cache.path);
    free(cache.real_path);
    return 0;
}

bool config_file_is_always_copied(const Policy *policy, const ConfigFile *file, const char *real_path)
{
    if (file->kind == CONFIG_STORE)
        return true;
    /* A copy is read-only and not executable. /etc rarely changes, and each mount costs start-up time. */
    struct stat status;
    PathMatch match;
    rule_tree_match(&policy->paths, real_path, &match);
    return path_access(&match) != ACCESS_WRITE && !path_strip_prefix(real_path, "/etc") &&
           (stat(real_path, &status) < 0 || (S_ISREG(status.st_mode) && !(status.st_mode & S_IXUSR)));
}

static bool is_tracked(const Policy *policy, const char *real_path, Buffer *ret_object_id)
{
    const char *name =
        policy->git_directory ? path_strip_prefix(real_path, policy->directories.git_root) : nullptr;
    AUTO(free) char *index_path = name ? path_join(policy->git_directory, "index") : nullptr;
    return name && git_index_find_object(index_path, name, ret_object_id);
}

static bool is_listed_variable(const void *credentials, Bytes name)
{
    return credentials_find_variable(credentials, name);
}

static bool has_only_committed_secrets(const Policy *policy, const char *real_path, Bytes content)
{
    AUTO(buffer_clear) Buffer object_id = {};
    AUTO(buffer_clear) Buffer committed = {.sensitive = true};
    ScanOptions options = {.format = FORMAT_DOTENV,
                           .level = SCAN_DETECTED,
                           .is_listed = is_listed_variable,
                           .context = &policy->credentials};
    return format_detect(real_path) == FORMAT_DOTENV && is_tracked(policy, real_path, &object_id) &&
           git_object_read(policy->git_directory, buffer_bytes(&object_id), &committed) == 0 &&
           rewrite_has_only_secrets_of(&options, content, buffer_bytes(&committed));
}

bool config_file_is_committed(const Policy *policy, const char *real_path, Bytes content)
{
    if (!policy->git_directory || !path_strip_prefix(real_path, policy->directories.git_root) ||
        path_strip_prefix(real_path, policy->git_directory))
        return false;
    AUTO(free) char *path = path_join(policy->git_directory, "index");
    return git_index_has_content(path, path_strip_prefix(real_path, policy->directories.git_root), content) ||
           has_only_committed_secrets(policy, real_path, content);
}
