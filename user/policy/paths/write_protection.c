#include "policy/paths/write_protection.h"

#include "base/path.h"
#include "os/file.h"

typedef struct {
    const char *name;
    FileFormat format; /* set for a file that may contain tokens */
} ProtectedPath;

static const ProtectedPath IN_HOME[] = {
    {.name = ".bashrc", .format = FORMAT_SHELL},
    {.name = ".bash_aliases", .format = FORMAT_SHELL},
    {.name = ".bash_profile", .format = FORMAT_SHELL},
    {.name = ".bash_login", .format = FORMAT_SHELL},
    {.name = ".bash_logout"},
    {.name = ".profile", .format = FORMAT_SHELL},
    {.name = ".cshrc", .format = FORMAT_SHELL},
    {.name = ".tcshrc", .format = FORMAT_SHELL},
    {.name = ".kshrc", .format = FORMAT_SHELL},
    {.name = ".xprofile", .format = FORMAT_SHELL},
    {.name = ".xsessionrc", .format = FORMAT_SHELL},
    {.name = ".pam_environment", .format = FORMAT_SHELL},
    {.name = ".gitconfig", .format = FORMAT_GIT_CONFIG},
    {.name = ".ssh"},
    {.name = ".local/share/systemd"},
};

static const ProtectedPath IN_ZSH_HOME[] = {
    {.name = ".zshenv", .format = FORMAT_SHELL},
    {.name = ".zprofile", .format = FORMAT_SHELL},
    {.name = ".zshrc", .format = FORMAT_SHELL},
    {.name = ".zlogin", .format = FORMAT_SHELL},
    {.name = ".zlogout"},
};

static const ProtectedPath IN_CONFIG_HOME[] = {
    {.name = "autostart"},
    {.name = "environment.d"},
    {.name = "fish"},
    {.name = "fish/config.fish", .format = FORMAT_SHELL},
    {.name = "git"},
    {.name = "git/config", .format = FORMAT_GIT_CONFIG},
    {.name = "fish/fish_variables", .format = FORMAT_SHELL},
    {.name = "systemd"},
};

static const ProtectedPath IN_ETC[] = {
    {.name = "environment", .format = FORMAT_SHELL},
    {.name = "profile", .format = FORMAT_SHELL},
    {.name = "profile.d"},
    {.name = "bash.bashrc", .format = FORMAT_SHELL},
    {.name = "gitconfig", .format = FORMAT_GIT_CONFIG},
    {.name = "zsh"},
};

static const ProtectedPath IN_CLAUDE_DIRECTORY[] = {
    {.name = "settings.json"}, {.name = "settings.local.json"},
    {.name = "hooks"},         {.name = "commands"},
    {.name = "agents"},        {.name = "skills"},
    {.name = "plugins"},
};

static const ProtectedPath IN_PROJECT[] = {{.name = ".mcp.json"}, {.name = ".vscode"}, {.name = ".idea"}};

static bool is_special_file(const char *path)
{
    /* Hooks are disabled with core.hooksPath=/dev/null, and --settings can be a pipe. */
    return streq(path, "/dev/null") || path_strip_prefix(path, "/dev/fd") || streq(path, "/dev/stdin") ||
           path_strip_prefix(path, "/proc");
}

int protect_add_path(PathRuleTree *paths, const char *path, Diagnostics *diagnostics)
{
    PathRule rule = {.effect = PATH_DENY_WRITE, .pattern = path, .source = SOURCE_BUILT_IN};
    if (!path || is_special_file(path))
        return 0;
    return rule_tree_add_literal(paths, rule, diagnostics);
}

int protect_path(Policy *policy, const char *directory, const char *name, StagedKind staged,
                 Diagnostics *diagnostics)
{
    AUTO(free) char *path = path_join(directory, name);
    PathRule rule = {.effect = PATH_DENY_WRITE, .pattern = path, .source = SOURCE_BUILT_IN, .staged = staged};
    if (is_special_file(path))
        return 0;
    if (policy->directories.workload) /* its homes are patterns */
        return rule_tree_add(&policy->paths, rule, diagnostics);
    return rule_tree_add_literal(&policy->paths, rule, diagnostics);
}

int protect_allow_writes(Policy *policy, const char *directory, Diagnostics *diagnostics)
{
    PathRule rule = {.effect = PATH_ALLOW_WRITE, .pattern = directory, .source = SOURCE_BUILT_IN};
    return rule_tree_add_literal(&policy->paths, rule, diagnostics);
}

static int protect_list(Policy *policy, const char *directory, const ProtectedPath *list, size_t count,
                        Diagnostics *diagnostics)
{
    for (const ProtectedPath *item = list; directory && item < list + count; item++) {
        TRY(protect_path(policy, directory, item->name, STAGED_NO, diagnostics));
        if (item->format != FORMAT_UNKNOWN && !policy->directories.workload)
            config_files_add(&policy->config_files, directory, item->name, item->format, CONFIG_SETTINGS);
    }
    return 0;
}

#define PROTECT(directory, list) TRY(protect_list(policy, directory, list, COUNT(list), diagnostics))

static int protect_home(Policy *policy, const char *home, Diagnostics *diagnostics)
{
    AUTO(free) char *config = path_join(home, ".config");
    AUTO(free) char *claude = path_join(home, ".claude");
    PROTECT(home, IN_HOME);
    PROTECT(home, IN_ZSH_HOME);
    PROTECT(config, IN_CONFIG_HOME);
    PROTECT(claude, IN_CLAUDE_DIRECTORY);
    return 0;
}

static int protect_project(Policy *policy, const char *project, Diagnostics *diagnostics)
{
    AUTO(free) char *claude = path_join(project, ".claude");
    ARRAY_EACH(item, IN_PROJECT)
        TRY(protect_path(policy, project, item->name, STAGED_TREE, diagnostics));
    ARRAY_EACH(item, IN_CLAUDE_DIRECTORY) {
        StagedKind staged = skip_prefix(item->name, "settings.") ? STAGED_SETTINGS : STAGED_TREE;
        TRY(protect_path(policy, claude, item->name, staged, diagnostics));
    }
    return 0;
}

/* Whether protect_project() covers the settings file `path`, and no trusted scope reads it. */
static bool is_project_settings(const Policy *policy, const char *path)
{
    PathMatch match;
    rule_tree_match(&policy->paths, path, &match);
    VEC_EACH(file, &policy->files)
        if (streq(file->file, path) && scope_is_trusted(file->scope))
            return false;
    const PathRule *rule = rule_tree_find_deny(&policy->paths, &match.state, 1U << DENY_WRITE);
    return rule && rule->staged == STAGED_SETTINGS;
}

int protect_add_rules(Policy *policy, Diagnostics *diagnostics)
{
    const BaseDirectories *directories = &policy->directories;
    if (!directories->workload) {
        TRY(protect_allow_writes(policy, directories->project, diagnostics));
        TRY(protect_project(policy, directories->project, diagnostics));
    }
    if (directories->git_root)
        TRY(protect_project(policy, directories->git_root, diagnostics));

    VEC_EACH(home, &directories->homes)
        TRY(protect_home(policy, *home, diagnostics));
    AUTO(free) char *zsh_home = base_directories_get_path(&policy->directories, "ZDOTDIR");
    AUTO(free) char *config_home = base_directories_get_path(&policy->directories, "XDG_CONFIG_HOME");
    PROTECT(zsh_home, IN_ZSH_HOME);
    PROTECT(config_home, IN_CONFIG_HOME);
    PROTECT(directories->claude_directory, IN_CLAUDE_DIRECTORY);
    PROTECT("/etc", IN_ETC);
    AUTO(free) char *git_config = base_directories_get_path(&policy->directories, "GIT_CONFIG_GLOBAL");
    const ProtectedPath git_files[] = {{.name = git_config, .format = FORMAT_GIT_CONFIG}};
    if (git_config && !path_strip_prefix(git_config, "/dev"))
        PROTECT("/", git_files);

    TRY(protect_path(policy, "/", directories->managed_directory, STAGED_NO, diagnostics));
    if (directories->workload == WORKLOAD_PODS)
        return 0;
    VEC_EACH(path, &policy->settings_paths)
        if (!is_project_settings(policy, *path))
            TRY(protect_path(policy, "/", *path, STAGED_NO, diagnostics));
    AUTO(free) char *self = path_resolve("/proc/self/exe");
    if (self)
        TRY(protect_path(policy, "/", self, STAGED_NO, diagnostics));
    return 0;
}
