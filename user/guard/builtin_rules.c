#include "guard/builtin_rules.h"

#include <netdb.h>
#include <resolv.h>

#include "base/path.h"
#include "masking/copies.h"
#include "policy/paths/overlay.h"
#include "policy/paths/symlinks.h"
#include "policy/paths/write_protection.h"
#include "policy/session_view.h"
#include "supervisor/client.h"

static uint16_t get_session_flags(const Policy *policy, const Record *record)
{
    const SessionKindProperties *kind = &SESSION_KINDS[record->kind];
    bool is_narrowed = network_is_narrowed(&policy->network);
    uint16_t flags = policy->network.all_unix_sockets ? SESSION_ALL_SOCKETS : 0;
    if (record->kind == SESSION_KIND_POD_DEFAULT)
        return flags | SESSION_FILES_ONLY;
    if (record->audit)
        return flags | SESSION_AUDIT | (kind->is_run ? SESSION_NO_WRITES : 0) |
               (is_narrowed ? SESSION_NO_NETWORK : 0);
    if (kind->is_run)
        return flags | SESSION_SANDBOXED;
    if (kind->workload == WORKLOAD_PODS)
        return flags | SESSION_FILE_OVERRIDES | (kind->is_rule && is_narrowed ? SESSION_NEEDS_PROXY : 0);
    return flags | (network_is_open(&policy->network) ? 0 : SESSION_NO_NETWORK);
}

/* An allowRead gets the managed scope, so that it overrides each deny that can be overridden. */
static int add_rule(PathRuleTree *paths, PathEffect effect, const char *path, Diagnostics *diagnostics)
{
    Scope scope = effect == PATH_ALLOW_READ ? SCOPE_MANAGED : SCOPE_BUILT_IN;
    PathRule rule = {.effect = effect, .pattern = path, .source = {.scope = scope, .file = "built in"}};
    return rule_tree_add_literal(paths, rule, diagnostics);
}

static int add_sockets(const Policy *policy, PathRuleTree *paths, bool allows_resolvers,
                       Diagnostics *diagnostics)
{
    /* For user lookups and logging. None of these services executes anything. */
    static const char *const SERVICES[] = {"/var/lib/sss/pipes/nss", "/run/systemd/userdb",
                                           "/run/systemd/journal", "/run/systemd/notify", "/dev/log"};
    /* A resolver sends any name to the network, and bypasses the proxy. */
    static const char *const RESOLVERS[] = {"/run/nscd/socket", "/run/systemd/resolve/io.systemd.Resolve"};
    ARRAY_EACH(path, SERVICES)
        TRY(add_rule(paths, PATH_ALLOW_SOCKET, *path, diagnostics));
    if (allows_resolvers)
        ARRAY_EACH(path, RESOLVERS)
            TRY(add_rule(paths, PATH_ALLOW_SOCKET, *path, diagnostics));
    VEC_EACH(socket, &policy->network.unix_sockets)
        TRY(add_rule(paths, PATH_ALLOW_SOCKET, socket->path, diagnostics));
    return 0;
}

/* The guard also matches a file by its path in the file system, so a deny of the home would cover what the
 * state directory stores for /tmp and for tools. The sandbox hides that path. */
static int allow_storage_directory(const Policy *policy, const ViewRoot *root, PathRuleTree *paths,
                                   Diagnostics *diagnostics)
{
    if (!root->storage_path || root->kind == VIEW_ROOT_HOME)
        return 0;
    AUTO(free) char *path = path_join(policy->directories.state_directory, root->storage_path);
    PathMatch match;
    rule_tree_match(paths, path, &match);
    return path_access(&match) == ACCESS_NONE ? add_rule(paths, PATH_ALLOW_READ, path, diagnostics) : 0;
}

/* The sandbox of `run` has its own instance of these directories, so a deny of "/" does not apply to them. */
static int add_private_directories(const Policy *policy, PathRuleTree *paths, bool audit,
                                   Diagnostics *diagnostics)
{
    static const char *const DIRECTORIES[] = {"/dev", "/proc", "/tmp", "/var/tmp"};
    PathMatch root;
    rule_tree_match(paths, "/", &root);
    ARRAY_EACH(path, DIRECTORIES) {
        TRY(add_rule(paths, PATH_ALLOW_WRITE, *path, diagnostics));
        if (path_access(&root) == ACCESS_NONE && !path_strip_prefix(policy->directories.project, *path) &&
            !path_strip_prefix(policy->directories.home, *path))
            TRY(add_rule(paths, PATH_ALLOW_READ, *path, diagnostics));
    }
    VEC_EACH(view_root, &policy->view.roots)
        if (!audit)
            TRY(allow_storage_directory(policy, view_root, paths, diagnostics));
    /* An audit reports what `run` would refuse. */
    VEC_EACH(view_root, &policy->view.roots)
        if (audit && view_root_is_writable(view_root) &&
            session_view_find_root(&policy->view, &policy->paths, view_root->path))
            TRY(add_rule(paths, PATH_ALLOW_WRITE, view_root->path, diagnostics));
    return 0;
}

int builtin_rules_derive(const Policy *policy, const Record *record, Diagnostics *diagnostics,
                         GuardRules *ret)
{
    PathRuleTree *paths = &ret->paths;
    ret->flags = get_session_flags(policy, record);
    TRY(rule_tree_copy(&policy->paths, EFFECTS_ALL, diagnostics, paths));
    if (record->kind == SESSION_KIND_POD_DEFAULT)
        return 0;
    if (ret->flags & SESSION_SANDBOXED) /* the file broker stages those writes */
        rule_tree_remove_if(paths, path_rule_is_staged);
    paths->is_walk_bounded = false;
    if (EXCHANGE(paths->is_walk_incomplete, false))
        TRY(rule_tree_follow_links(paths, diagnostics));
    bool is_for_pods = SESSION_KINDS[record->kind].workload == WORKLOAD_PODS;
    bool enforces_host_lists = !record->audit && network_is_narrowed(&policy->network);
    TRY(add_rule(paths, PATH_CREDENTIAL, STATE_DIRECTORY, diagnostics));
    TRY(add_rule(paths, PATH_CREDENTIAL, LOG_DIRECTORY, diagnostics));
    TRY(add_rule(paths, PATH_DENY_WRITE, TRUST_DIRECTORY, diagnostics));
    if (record->proxy)
        TRY(add_rule(paths, PATH_ALLOW_READ, TRUST_DIRECTORY, diagnostics));
    if (enforces_host_lists) { /* the proxy resolves names with the session's own files */
        TRY(add_rule(paths, PATH_DENY_WRITE, _PATH_HOSTS, diagnostics));
        TRY(add_rule(paths, PATH_DENY_WRITE, _PATH_RESCONF, diagnostics));
    }
    if (is_for_pods)
        TRY(add_rule(paths, PATH_ALLOW_READ, SANDBOX_FILES, diagnostics));
    TRY(protect_add_path(paths, record->events_file, diagnostics));
    TRY(copies_add_guard_rules(policy, paths, ret->flags & SESSION_SANDBOXED, diagnostics));
    AUTO(mount_table_clear) MountTable table = {};
    TRY_OR(diagnostics, mount_table_read(&table), "cannot read the mount table");
    if (!is_for_pods)
        TRY(rule_tree_add_overlay_layers(paths, &table, EFFECTS_DENY, diagnostics));
    if (SESSION_KINDS[record->kind].is_run)
        TRY(add_private_directories(policy, paths, record->audit, diagnostics));
    if (ret->flags & SESSION_SANDBOXED)
        return 0;
    bool allows_resolvers = !(ret->flags & SESSION_NO_NETWORK) && !enforces_host_lists && !record->proxy;
    return add_sockets(policy, paths, allows_resolvers, diagnostics);
}
