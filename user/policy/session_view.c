#include "policy/session_view.h"

#include <limits.h>

#include "base/json.h"
#include "base/path.h"
#include "os/environment_list.h"
#include "os/file.h"
#include "os/mountinfo.h"
#include "policy/config_discovery.h"
#include "policy/home_paths.h"
#include "policy/paths/symlinks.h"
#include "policy/project_state.h"

static const char DIRECTORY_TABLE[] = {
#embed "policy/private-directories.json" suffix(, 0)
};

static const ViewRoot *find_root_at(const SessionView *view, const char *path)
{
    VEC_EACH(root, &view->roots)
        if (streq(root->path, path))
            return root;
    return nullptr;
}

static bool is_in_any_root(const SessionView *view, const char *path)
{
    VEC_EACH(root, &view->roots)
        if (path_strip_prefix(path, root->path))
            return true;
    return false;
}

/* Whether an allowRead that is not a repository's ends at the last component of `match`. */
static bool has_trusted_allow(const PathRuleTree *paths, const PathMatch *match)
{
    for (uint32_t i = 0; i < match->entered_count; i++)
        if (paths->nodes.items[match->entered[i]].match.overridden_classes & 1U << DENY_PRESET)
            return true;
    return false;
}

const ViewRoot *session_view_find_root(const SessionView *view, const PathRuleTree *paths, const char *path)
{
    if (!is_in_any_root(view, path))
        return nullptr;
    PathMatch match;
    rule_tree_match(paths, "/", &match);
    bool is_allowed = has_trusted_allow(paths, &match), is_listed = false;
    const ViewRoot *hiding_root = nullptr;
    AUTO(buffer_clear) Buffer prefix = {};
    buffer_add_byte(&prefix, '/');
    for (Bytes rest = bytes_from_string(path), name; (name = path_next(&rest)).len > 0;) {
        path_push(&prefix, name);
        rule_tree_step(paths, &match, name, &match);
        const ViewRoot *root = find_root_at(view, prefix.data);
        if (root && root->kind == VIEW_ROOT_STATE)
            return hiding_root ? hiding_root : root;
        /* An allowRead of an ancestor opens a home, but not a directory that tools must be able to write. */
        if (root && root->kind != VIEW_ROOT_HOME && root->kind != VIEW_ROOT_HIDDEN)
            is_allowed = false;
        if (!root || (root->kind != VIEW_ROOT_TEMPORARY && root->kind != VIEW_ROOT_RUNTIME))
            is_allowed |= has_trusted_allow(paths, &match);
        is_listed = !root && (is_listed || strings_contain(&view->shown_paths, prefix.data));
        if (is_allowed || is_listed || path_is_granted(&match))
            hiding_root = nullptr;
        else if (root && (!hiding_root || view_root_is_writable(root)))
            hiding_root = root;
    }
    return hiding_root;
}

const ConfigFile *private_home_find_config_file(const Policy *policy, const char *real_path)
{
    VEC_EACH(file, &policy->config_files.files)
        if (file->is_user_config && !file->is_overridden && file->kind != CONFIG_MASKED_ONLY &&
            file->real_path && streq(file->real_path, real_path))
            return file;
    return nullptr;
}

bool private_home_hides_path(const Policy *policy, const char *path)
{
    if (!session_view_find_root(&policy->view, &policy->paths, path))
        return false;
    const ConfigFile *file = private_home_find_config_file(policy, path);
    return !file || !config_file_is_always_copied(policy, file, path);
}

/* Returns `path` without links, also if it is absent, and appends those links to *links. The caller frees the
 * result. */
static char *resolve_path(const char *path, Strings *links)
{
    AUTO(free) char *resolved = xstrdup("/");
    AUTO(free) char *pending = xstrdup(path);
    int hop_count = 0;
    for (Bytes rest = bytes_from_string(pending), component; (component = path_next(&rest)).len > 0;) {
        AUTO(free) char *name = bytes_copy(component);
        AUTO(free) char *next = path_join(resolved, name);
        char target[PATH_MAX] = "";
        if (negative_errno(readlink(next, target, sizeof(target) - 1)) < 0 || ++hop_count > MAX_LINK_HOPS) {
            string_replace(&resolved, next);
            continue;
        }
        strings_add_unique(links, next);
        if (*target == '/')
            string_replace(&resolved, "/");
        free(EXCHANGE(pending, xasprintf("%s/%s", target, rest.data)));
        rest = bytes_from_string(pending);
    }
    return TAKE(resolved);
}

/* Takes ownership of the strings of `root`. The first root at a path is kept. */
static void add_root(SessionView *view, ViewRoot root)
{
    if (!streq(root.path, "/") && !find_root_at(view, root.path)) {
        VEC_PUSH(&view->roots, root);
        return;
    }
    free(root.path);
    free(root.storage_path);
}

static char *get_storage_path(const BaseDirectories *directories, ProjectStateKind kind, const char *name)
{
    AUTO(free) char *directory = project_state_get_path(directories, kind);
    AUTO(free) char *path = path_join(directory, name);
    return xstrdup(path_strip_prefix(path, directories->state_directory));
}

static const char *get_path_variable(const BaseDirectories *directories, const char *name)
{
    const char *value = environment_lookup(directories->environment, name);
    return value && *value == '/' ? value : nullptr;
}

static bool can_write(const char *path)
{
    return negative_errno(faccessat(AT_FDCWD, path, W_OK, AT_EACCESS)) == 0;
}

static void add_homes(Policy *policy, const cJSON *table)
{
    SessionView *view = &policy->view;
    const BaseDirectories *directories = &policy->directories;
    VEC_EACH(home, &directories->homes) {
        if (is_dummy_home(*home))
            continue;
        ViewRoot root = {.path = xstrdup(*home), .kind = VIEW_ROOT_HIDDEN};
        if (*home == directories->home) {
            root.kind = VIEW_ROOT_HOME;
            root.storage_path = get_storage_path(directories, PROJECT_STATE_HOME, ".");
        }
        add_root(view, root);
    }
    JSON_EACH(entry, json_get(table, "hidden"))
        add_root(view, (ViewRoot){.path = resolve_path(entry->valuestring, &view->shown_links),
                                  .kind = VIEW_ROOT_HIDDEN});
}

/* Adds a root of `kind` at each other mount through which the directory `path` can be reached. */
static void add_aliases(SessionView *view, const MountTable *table, const char *path, ViewRootKind kind)
{
    const Mount *own_mount = mount_table_find(table, path);
    if (!own_mount)
        return;
    AUTO(free) char *file_system_path = path_join(own_mount->root, path_strip_prefix(path, own_mount->point));
    VEC_EACH(mount, &table->mounts) {
        const char *rest = path_strip_prefix(file_system_path, mount->root);
        if (!rest || !streq(mount->device, own_mount->device))
            continue;
        AUTO(free) char *alias = path_join(mount->point, rest);
        if (mount_table_find(table, alias) == mount)
            add_root(view, (ViewRoot){.path = TAKE(alias), .kind = kind});
    }
}

/* Returns the directory that an entry of "toolDirectories" names, which the caller frees, or nullptr. Sets
 * *ret_storage_name to its path in the private home. */
static char *get_tool_directory(Policy *policy, const cJSON *entry, char **ret_storage_name)
{
    const char *home = policy->directories.home, *variable = json_text(entry, "variable");
    const char *value = get_path_variable(&policy->directories, variable);
    const char *default_path = json_text(entry, "default"), *subdirectory = json_text(entry, "subdirectory");
    if (!value && !default_path)
        return nullptr;
    AUTO(free)
    char *top = value ? bytes_copy((Bytes){value, strcspn(value, ":")}) : path_join(home, default_path);
    AUTO(free) char *path = path_join(top, subdirectory ? subdirectory : ".");
    const char *in_home = path_strip_prefix(path, home);
    const ViewRoot *root = session_view_find_root(&policy->view, &policy->paths, path);
    PathMatch match; /* a session could have made a link in a writable path */
    rule_tree_match(&policy->paths, path, &match);
    if ((root && view_root_is_writable(root)) || (in_home && !default_path) || path_is_granted(&match))
        return nullptr;
    *ret_storage_name = in_home ? xstrdup(in_home)
                                : xasprintf(".relocated/%s/%s", variable, subdirectory ? subdirectory : ".");
    return resolve_path(path, &policy->view.shown_links);
}

/* Gives tools a writable directory where they would get the host's read-only: in an open home, and wherever a
 * variable has moved one. */
static void add_tool_root(Policy *policy, const char *path, const char *storage_name, bool can_create)
{
    const BaseDirectories *directories = &policy->directories;
    if (path_strip_prefix(directories->home, path) || path_strip_prefix(path, "/dev"))
        return;
    PathMatch match;
    rule_tree_match(&policy->paths, path, &match);
    int type = entry_type(AT_FDCWD, path);
    bool is_created = type == -ENOENT && can_create;
    if (path_is_granted(&match) || match_denies(&match.state) ||
        !(is_created || (type == DT_DIR && can_write(path))))
        return;
    add_root(&policy->view,
             (ViewRoot){.path = xstrdup(path),
                        .kind = VIEW_ROOT_TOOL,
                        .storage_path = get_storage_path(directories, PROJECT_STATE_HOME, storage_name),
                        .is_created = is_created});
}

static void add_tool_directory(Policy *policy, const cJSON *entry)
{
    AUTO(free) char *storage_name = nullptr;
    AUTO(free) char *path = get_tool_directory(policy, entry, &storage_name);
    if (path)
        add_tool_root(policy, path, storage_name,
                      cJSON_IsTrue(json_get(entry, "creates")) ||
                          get_path_variable(&policy->directories, json_text(entry, "variable")));
}

static void add_shown_path(SessionView *view, const char *path)
{
    if (path && is_in_any_root(view, path))
        strings_add_unique(&view->shown_paths, path);
}

static void add_shown_paths(Policy *policy)
{
    SessionView *view = &policy->view;
    add_shown_path(view, policy->directories.git_root);
    VEC_EACH(path, &policy->home_paths)
        add_shown_path(view, *path);
    VEC_EACH(rule, &policy->network.unix_sockets)
        add_shown_path(view, rule->path);
    VEC_EACH(home, &policy->directories.homes)
        if (!policy->standard_preset)
            add_shown_path(view, *home);
}

/* Without its file of CA certificates, a tool could make no TLS connection. */
static void add_certificate_file(Policy *policy, const char *variable)
{
    const char *value = get_path_variable(&policy->directories, variable);
    AUTO(free) char *path = value ? home_path_resolve(policy, value, &policy->view.shown_links) : nullptr;
    if (path && entry_type(AT_FDCWD, path) == DT_REG)
        add_shown_path(&policy->view, path);
}

/* Adds the links through which tools reach the home, the project and the copies. */
static void add_shown_links(Policy *policy)
{
    static const char *const VARIABLES[] = {"HOME", "PWD"};
    Strings *links = &policy->view.shown_links;
    ARRAY_EACH(name, VARIABLES) {
        const char *value = get_path_variable(&policy->directories, *name);
        if (value && !streq(value, policy->directories.home) && !streq(value, policy->directories.project))
            free(resolve_path(value, links));
    }
    VEC_EACH(file, &policy->config_files.files)
        if (file->is_user_config && file->exists && !(file->real_path && streq(file->path, file->real_path)))
            free(resolve_path(file->path, links));
    VEC_EACH(rule, &policy->credentials.rules)
        if (rule->is_file && rule->masked)
            free(resolve_path(rule->name, links));
}

void session_view_list_hidden(Strings *into)
{
    AUTO(cJSON_Delete) cJSON *table = check_alloc(cJSON_Parse(DIRECTORY_TABLE));
    JSON_EACH(entry, json_get(table, "hidden"))
        strings_add_unique(into, entry->valuestring);
}

int session_view_init(Policy *policy, Diagnostics *diagnostics)
{
    SessionView *view = &policy->view;
    const BaseDirectories *directories = &policy->directories;
    AUTO(cJSON_Delete) cJSON *table = check_alloc(cJSON_Parse(DIRECTORY_TABLE));
    AUTO(mount_table_clear) MountTable mounts = {};
    TRY_OR(diagnostics, mount_table_read(&mounts), "cannot read the mount table");
    JSON_EACH(entry, json_get(table, "temporary"))
        add_root(view, (ViewRoot){.path = resolve_path(entry->string, &view->shown_links),
                                  .kind = VIEW_ROOT_TEMPORARY,
                                  .storage_path = get_storage_path(directories, PROJECT_STATE_TEMPORARY,
                                                                   entry->valuestring)});
    if (policy->standard_preset)
        add_homes(policy, table);
    const char *runtime_directory = get_path_variable(directories, "XDG_RUNTIME_DIR");
    if (policy->standard_preset && runtime_directory && can_write(runtime_directory))
        add_root(view, (ViewRoot){.path = resolve_path(runtime_directory, &view->shown_links),
                                  .kind = VIEW_ROOT_RUNTIME});

    AUTO(strings_clear) Strings state_links = {};
    AUTO(free) char *state_directory = resolve_path(directories->state_directory, &state_links);
    add_root(view, (ViewRoot){.path = xstrdup(state_directory), .kind = VIEW_ROOT_STATE});
    add_aliases(view, &mounts, state_directory, VIEW_ROOT_STATE);
    if (policy->standard_preset && find_root_at(view, directories->home))
        add_aliases(view, &mounts, directories->home, VIEW_ROOT_HIDDEN);

    add_shown_paths(policy);
    JSON_EACH(entry, json_get(table, "toolDirectories"))
        add_tool_directory(policy, entry);
    add_shown_paths(policy); /* those in the new roots */
    JSON_EACH(entry, json_get(table, "certificateVariables"))
        add_certificate_file(policy, entry->valuestring);
    add_shown_links(policy);
    return 0;
}

void session_view_add_agent_directory(Policy *policy, const char *path, const char *storage_name)
{
    const ViewRoot *root = session_view_find_root(&policy->view, &policy->paths, path);
    if (root && view_root_is_writable(root)) {
        PathMatch match;
        rule_tree_match(&policy->paths, root->path, &match);
        if (path_access(&match) != ACCESS_NONE) /* a root that is denied is not replaced */
            return;
    }
    add_tool_root(policy, path, storage_name, /* can_create= */ true);
    add_shown_paths(policy);
}

void session_view_add_runtime_directory(Policy *policy, const char *path)
{
    add_root(&policy->view, (ViewRoot){.path = xstrdup(path), .kind = VIEW_ROOT_RUNTIME, .is_created = true});
}
