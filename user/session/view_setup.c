#include "session/view_setup.h"

#include "base/path.h"
#include "formats/format.h"
#include "os/environment_list.h"
#include "os/file.h"

int view_setup_check_project(const Policy *policy, Diagnostics *diagnostics)
{
    const BaseDirectories *directories = &policy->directories;
    PathMatch match;
    rule_tree_match(&policy->paths, directories->home, &match);
    if (!policy->standard_preset || match.named_readable ||
        !path_strip_prefix(directories->home, directories->project))
        return 0;
    return diagnostics_set_error(diagnostics, -EINVAL,
                                 "the project %s %s the home directory, so the session could read and write "
                                 "all of it; start in a project's directory, or name one with --project",
                                 directories->project,
                                 streq(directories->home, directories->project) ? "is" : "contains");
}

/* An entry of allowWrite does not say whether it names a file, so one with an extension is left absent. */
static void create_writable_directory(const PathRuleTree *paths, const PathRule *rule)
{
    Bytes pattern = bytes_from_string(rule->pattern);
    if (rule->effect != PATH_ALLOW_WRITE || rule->source.scope == SCOPE_BUILT_IN ||
        rule->source.scope == SCOPE_PROFILE || glob_has_wildcard(pattern))
        return;
    AUTO(free) char *path = glob_unescape(pattern);
    AUTO(free) char *parent = path_join(path, "..");
    PathMatch match, parent_match;
    rule_tree_match(paths, path, &match);
    rule_tree_match(paths, parent, &parent_match);
    if (path_access(&match) != ACCESS_WRITE || path_is_granted(&parent_match) ||
        entry_type(AT_FDCWD, path) != -ENOENT || strchr(basename(path) + 1, '.'))
        return;
    AUTO(close) int directory = directory_make(path);
}

bool view_setup_create_directories(const Policy *policy, Diagnostics *diagnostics)
{
    VEC_EACH(rule, &policy->paths.rules)
        create_writable_directory(&policy->paths, rule);
    VEC_EACH(root, &policy->view.roots) {
        AUTO(close) int directory = root->is_created ? directory_make(root->path) : -1;
    }

    const char *path = policy->directories.state_directory;
    int r = negative_errno(access(path, W_OK));
    if (r == -ENOENT) {
        AUTO(close) int directory = directory_make(path);
        r = directory < 0 && directory != -ENOENT ? directory : negative_errno(access(path, W_OK));
    }
    if (r < 0)
        diagnostics_add_warning(diagnostics,
                                "cannot write %s: %s; the session's home and /tmp will be lost at exit. Set "
                                "XDG_STATE_HOME to a writable directory",
                                path, strerror(-r));
    return r >= 0;
}

static void visit_modules_field(void *context, const ConfigField *field)
{
    char **store = context;
    if (!*store && bytes_equal(field->key, bytes_from_string("storeDir")) && field->value.len > 0 &&
        *field->value.data == '/')
        *store = bytes_copy(field->value);
}

/* Returns the store of the project's node_modules without its version component, or nullptr. */
static char *read_pnpm_store(const char *directory)
{
    AUTO(free) char *path = path_join(directory, "node_modules/.modules.yaml");
    AUTO(buffer_clear) Buffer text = {};
    AUTO(diagnostics_clear) Diagnostics unused = {};
    AUTO(free) char *store = nullptr;
    AUTO(close) int root = directory_open(AT_FDCWD, directory);
    /* A session can write the file, so it must not lead to another. */
    if (root < 0 || file_read_in_root(root, "node_modules/.modules.yaml", 16 * MIB, &text) < 0)
        return nullptr;
    (void)format_parse(FORMAT_YAML, path, buffer_bytes(&text),
                       (FieldVisitor){.visit = visit_modules_field, .context = &store}, &unused);
    return store ? path_join(store, "..") : nullptr;
}

static char *get_default_pnpm_store(const Policy *policy, const Strings *environment)
{
    const char *pnpm_home = environment_get(environment, "PNPM_HOME");
    const char *data_home = environment_get(environment, "XDG_DATA_HOME");
    if (pnpm_home && *pnpm_home == '/')
        return path_join(pnpm_home, "store");
    if (data_home && *data_home == '/')
        return path_join(data_home, "pnpm/store");
    return path_join(policy->directories.home, ".local/share/pnpm/store");
}

void view_setup_set_pnpm_store(const Policy *policy, Strings *environment)
{
    /* pnpm 11 reads the first, and earlier versions the second. */
    static const char *const VARIABLES[] = {"pnpm_config_store_dir", "npm_config_store_dir"};
    const char *const candidates[] = {policy->directories.project, policy->directories.git_root};
    ARRAY_EACH(name, VARIABLES)
        if (environment_get(environment, *name))
            return;
    ARRAY_EACH(directory, candidates) {
        AUTO(free) char *lock_file = *directory ? path_join(*directory, "pnpm-lock.yaml") : nullptr;
        if (!lock_file || entry_type(AT_FDCWD, lock_file) < 0)
            continue;
        AUTO(free) char *store = read_pnpm_store(*directory);
        if (!store)
            store = get_default_pnpm_store(policy, environment);
        ARRAY_EACH(name, VARIABLES)
            environment_set(environment, *name, store);
        return;
    }
}
