#include "policy/paths/git.h"

#include "base/path.h"
#include "os/file.h"
#include "policy/paths/write_protection.h"

#define MAX_NESTING 10

typedef struct {
    Policy *policy;
    Diagnostics *diagnostics;
    const char *common_directory; /* the repository's git directory, once it is known */
    bool worktree_config;         /* git reads config.worktree files */
} Git;

/* Writes are staged inside the repository. Elsewhere the file is the user's own, and stays unwritable. */
static int protect_git_path(const Git *git, const char *directory, const char *name)
{
    const BaseDirectories *directories = &git->policy->directories;
    AUTO(free) char *path = path_join(directory, name);
    bool is_in_repository = path_strip_prefix(path, base_directories_get_root(directories)) ||
                            (git->common_directory && path_strip_prefix(path, git->common_directory));
    StagedKind staged = streq(name, ".git") ? STAGED_FILE : STAGED_TREE;
    return protect_path(git->policy, "/", path, is_in_repository ? staged : STAGED_NO, git->diagnostics);
}

static bool is_file(const char *directory, const char *name)
{
    AUTO(free) char *path = path_join(directory, name);
    return entry_type(AT_FDCWD, path) == DT_REG;
}

/* Reads a file that contains `prefix` and one path. Returns the resolved path, or NULL. */
static char *read_path_file(const char *directory, const char *name, const char *prefix)
{
    AUTO(free) char *path = path_join(directory, name);
    AUTO(buffer_clear) Buffer text = {};
    if (file_read(path, 8 * KIB, &text) < 0 || !skip_prefix(text.data, prefix))
        return NULL;
    AUTO(free) char *pointer = bytes_copy(bytes_trim(bytes_skip(buffer_bytes(&text), strlen(prefix))));
    AUTO(free) char *target = path_join(directory, pointer);
    return path_resolve(target);
}

static char *expand_config_path(const Git *git, const char *base, const char *path)
{
    return skip_prefix(path, "~/") ? path_join(git->policy->directories.home, path + 2)
                                   : path_join(base, path);
}

/* The settings of one config file that name other files. */
typedef struct {
    Strings hooks_paths, work_trees, includes;
    bool worktree_config;
} ConfigPaths;

static void config_paths_clear_auto(ConfigPaths *paths)
{
    strings_clear(&paths->hooks_paths);
    strings_clear(&paths->work_trees);
    strings_clear(&paths->includes);
}

static void collect_path(void *context, const ConfigField *field)
{
    ConfigPaths *paths = context;
    Bytes subsection = field->section, section = bytes_split_next(&subsection, '.');
    paths->worktree_config |=
        bytes_equal_nocase(section, "extensions") && bytes_equal_nocase(field->key, "worktreeConfig");
    if (field->value.len == 0)
        return;
    if (bytes_equal_nocase(section, "core") && bytes_equal_nocase(field->key, "hooksPath"))
        strings_append_owned(&paths->hooks_paths, bytes_copy(field->value));
    else if (bytes_equal_nocase(section, "core") && bytes_equal_nocase(field->key, "worktree"))
        strings_append_owned(&paths->work_trees, bytes_copy(field->value));
    else if ((bytes_equal_nocase(section, "include") || bytes_equal_nocase(section, "includeIf")) &&
             bytes_equal_nocase(field->key, "path"))
        strings_append_owned(&paths->includes, bytes_copy(field->value));
}

/* Adds a config file to the policy, and write-protects the hooks and includes that it names. `work_tree` is
 * NULL for a submodule, whose config has core.worktree. */
static int follow_config(Git *git, const char *path, const char *work_tree, int depth)
{
    AUTO(buffer_clear) Buffer text = {.sensitive = true};
    AUTO(config_paths_clear) ConfigPaths paths = {};
    AUTO(diagnostics_clear) Diagnostics unused = {}; /* git stops at a syntax error too */
    config_files_add(&git->policy->config_files, "/", path, FORMAT_GIT_CONFIG, CONFIG_SETTINGS);
    if (depth > MAX_NESTING || file_read(path, MIB, &text) < 0)
        return 0;
    FieldVisitor visitor = {.visit = collect_path, .context = &paths};
    (void)format_parse(FORMAT_GIT_CONFIG, path, buffer_bytes(&text), visitor, &unused);
    git->worktree_config |= paths.worktree_config;

    AUTO(free) char *directory = path_join(path, "..");
    AUTO(free) char *checkout = nullptr;
    if (paths.work_trees.len > 0)
        checkout = expand_config_path(git, directory, paths.work_trees.items[0]);
    if (checkout && is_file(checkout, ".git"))
        TRY(protect_git_path(git, checkout, ".git"));
    const char *default_base = checkout ? checkout : directory;
    VEC_EACH(value, &paths.hooks_paths) {
        AUTO(free) char *hooks = expand_config_path(git, work_tree ? work_tree : default_base, *value);
        /* husky points git at .husky/_, whose scripts run those in .husky. */
        const char *name = streq(strrchr(hooks, '/'), "/_") ? ".." : ".";
        TRY(protect_git_path(git, hooks, name));
    }
    VEC_EACH(value, &paths.includes) {
        AUTO(free) char *include = expand_config_path(git, directory, *value);
        TRY(protect_git_path(git, "/", include));
        TRY(follow_config(git, include, work_tree, depth + 1));
    }
    return 0;
}

static int protect_worktree_config(Git *git, const char *directory, const char *work_tree)
{
    AUTO(free) char *config = path_join(directory, "config.worktree");
    if (!git->worktree_config)
        return 0;
    TRY(protect_git_path(git, "/", config));
    return follow_config(git, config, work_tree, 0);
}

static int protect_repository(Git *git, const char *directory, const char *work_tree, int depth);

/* Looks for the git directories below .git/modules or .git/worktrees. A submodule's name can have slashes. */
static int protect_nested(Git *git, const char *parent, const char *name, const char *work_tree, int depth)
{
    AUTO(free) char *directory = path_join(parent, name);
    if (is_file(directory, "gitdir")) {
        TRY(protect_git_path(git, directory, "gitdir"));
        TRY(protect_git_path(git, directory, "commondir"));
        return protect_worktree_config(git, directory, work_tree);
    }
    if (is_file(directory, "HEAD"))
        return protect_repository(git, directory, NULL, depth + 1);

    AUTO(listing_clear) DirectoryListing listing = {};
    if (depth <= MAX_NESTING && listing_read(AT_FDCWD, directory, &listing) >= 0)
        VEC_EACH(entry, &listing.entries)
            if (entry->type == DT_DIR)
                TRY(protect_nested(git, directory, entry->name, work_tree, depth + 1));
    return 0;
}

static int protect_repository(Git *git, const char *directory, const char *work_tree, int depth)
{
    AUTO(free) char *config = path_join(directory, "config");
    TRY(protect_git_path(git, "/", config));
    TRY(protect_git_path(git, directory, "hooks"));
    /* A commondir file redirects git's config and hooks. */
    TRY(protect_git_path(git, directory, "commondir"));
    TRY(follow_config(git, config, work_tree, 0));
    TRY(protect_worktree_config(git, directory, work_tree));
    TRY(protect_nested(git, directory, "worktrees", work_tree, depth));
    return protect_nested(git, directory, "modules", work_tree, depth);
}

/* Returns the directory that commits write to, when `directory` really belongs to this work tree.
 * A downloaded tree can point its .git file anywhere, so `directory` must point back or be a submodule's. */
static char *get_verified_git_directory(const char *directory, const char *work_tree)
{
    AUTO(free) char *git_file = path_join(work_tree, ".git");
    AUTO(free) char *backlink = read_path_file(directory, "gitdir", "");
    AUTO(free) char *parent = path_join(directory, "..");
    if (backlink && streq(backlink, git_file) && streq(strrchr(parent, '/'), "/worktrees"))
        return path_join(parent, "..");

    const char *modules = strstr(directory, "/.git/modules/");
    if (!modules)
        return NULL;
    AUTO(free) char *superproject = bytes_copy((Bytes){directory, (size_t)(modules - directory)});
    return path_strip_prefix(work_tree, superproject) ? xstrdup(directory) : NULL;
}

int git_add_rules(Policy *policy, Diagnostics *diagnostics)
{
    Git git = {.policy = policy, .diagnostics = diagnostics};
    const char *project = policy->directories.project, *root = policy->directories.git_root;
    for (size_t i = 0, count = policy->config_files.files.len; i < count; i++) {
        ConfigFile user_config = policy->config_files.files.items[i];
        if (user_config.format == FORMAT_GIT_CONFIG)
            TRY(follow_config(&git, user_config.path, root ? root : project, 0));
    }
    /* A new .git would bring its own hooks, and hide the settings at the real root. */
    if (!root)
        return protect_git_path(&git, project, ".git");
    AUTO(free) char *ancestor = xstrdup(project);
    for (; strlen(ancestor) > strlen(root); *strrchr(ancestor, '/') = '\0')
        TRY(protect_path(policy, ancestor, ".git", STAGED_NO, diagnostics));

    AUTO(free) char *directory = path_join(root, ".git");
    AUTO(free) char *writable = NULL;
    if (is_file(root, ".git")) {
        TRY(protect_git_path(&git, root, ".git"));
        free(directory);
        directory = read_path_file(root, ".git", "gitdir:");
        if (!directory)
            return 0;
        writable = get_verified_git_directory(directory, root);
    } else if (entry_type(AT_FDCWD, directory) == DT_DIR) {
        writable = xstrdup(directory);
    }
    policy->git_directory = strings_append_owned(&policy->strings, xstrdup(directory));
    if (writable && !path_strip_prefix(writable, project))
        TRY(protect_allow_writes(policy, writable, diagnostics));
    git.common_directory = writable ? writable : directory;
    return protect_repository(&git, git.common_directory, root, 0);
}
