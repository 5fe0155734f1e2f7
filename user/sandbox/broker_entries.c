/* The calls that create, enter or remove one name. */
#include "os/file.h"
#include "sandbox/nested_mounts.h"
#include "sandbox/staged_calls.h"

int broker_check_mount_point(const BrokerCall *call, const Target *target)
{
    int is_nested = target->is_direct ? 0 : target_is_caller_nested(&call->broker->resolver, call->caller);
    TRY(is_nested);
    return is_nested && target->caller_path ? nested_mounts_check(call->caller, target->caller_path) : 0;
}

int broker_check_removal(const BrokerCall *call, const Target *target)
{
    const BrokerRules *rules = &call->broker->rules;
    if (!target->path || !target_is(target, S_IFLNK))
        return 0;
    AUTO(free) char *settings = xasprintf("%s/settings.json", target->path);
    if (broker_rules_find_staged(rules, settings, /* is_directory= */ false).kind != STAGED_SETTINGS)
        return 0;
    return broker_rules_refuse(rules, target->path, "the link leads to the project's settings");
}

/* Checks a new name, and makes *target refer to the staged directory if it lies in one. */
static int prepare_new_name(const BrokerCall *call, bool is_directory, Target *target, Route *ret)
{
    const FileBroker *broker = call->broker;
    if (target->error != -ENOENT)
        return target->error < 0 ? target->error : -EEXIST;
    bool is_link = call->request.operation == OPERATION_LINK || call->request.operation == OPERATION_SYMLINK;
    TRY(broker_rules_check_write(&broker->rules, call->caller, target, is_link ? WRITE_LINK : WRITE_CREATE));
    *ret = staged_find_route(broker, target->path, is_directory);
    if (ret->kind == ROUTE_INSIDE)
        return staged_enter(call, *ret, 0, target);
    return is_directory ? 0 : staged_check_new_head(call, target);
}

static int make_link(const BrokerCall *call, const Target *target, Route route, const char *content)
{
    if (route.kind == ROUTE_FILE || route.kind == ROUTE_TEMPORARY)
        return broker_rules_refuse(&call->broker->rules, target->path, "only a regular file can be staged");
    if (route.kind == ROUTE_HOST)
        TRY(broker_rules_check_link(&call->broker->rules, target->path, content));
    return negative_errno(symlinkat(content, target->lookup.directory, target->lookup.name));
}

/* A process that is in a directory before its copy is mounted would not see what it writes there. So the copy
 * is mounted at once, except for the directories that each `git init` makes. */
static int make_directory(const BrokerCall *call, Target *target, Route route)
{
    bool mounts_copy = route.kind == ROUTE_DIRECTORY && !strstr(target->path, ".git/");
    if (mounts_copy)
        TRY(broker_call_require_exclusive(call));
    TRY(negative_errno(mkdirat(target->lookup.directory, target->lookup.name, call->request.mode)));
    if (mounts_copy)
        (void)staged_enter(call, route, 0, target);
    return 0;
}

/* Mounts the copy of a staged directory before a process enters it. No verdict depends on the path. */
int broker_prepare_chdir(BrokerCall *call)
{
    AUTO(target_clear) Target target = TARGET_EMPTY;
    if (broker_call_resolve(call, &call->request.from, LOOKUP_FOLLOW, &target) < 0 ||
        !target_is(&target, S_IFDIR))
        return CALL_CONTINUE;
    Route route = staged_find_route(call->broker, target.path, /* is_directory= */ true);
    if (route.kind != ROUTE_HOST && !staged_mounts_find_above(&call->broker->staged, target.path) &&
        staged_enter(call, route, 0, &target) == NEEDS_EXCLUSIVE_LOCK)
        return NEEDS_EXCLUSIVE_LOCK;
    return CALL_CONTINUE;
}

int broker_create_entry(BrokerCall *call)
{
    const Request *request = &call->request;
    bool is_directory = request->operation == OPERATION_MKDIR;
    char content[PATH_MAX];
    Route route;
    AUTO(target_clear) Target target = TARGET_EMPTY;
    if (request->operation == OPERATION_SYMLINK)
        TRY(caller_read_path(call->caller, request->value_index, content));
    TRY(broker_call_resolve(call, &request->from, LOOKUP_PARENT, &target));
    if (is_directory && target_is(&target, S_IFDIR) && staged_is_removed(call->broker, &target))
        return staged_enter(call, staged_find_route(call->broker, target.path, is_directory), 0, &target);
    TRY(prepare_new_name(call, is_directory, &target, &route));
    if (request->operation == OPERATION_SYMLINK)
        return make_link(call, &target, route, content);
    TRY(caller_use_umask(call->caller));
    if (is_directory)
        return make_directory(call, &target, route);
    if (route.kind != ROUTE_HOST)
        return broker_rules_refuse(&call->broker->rules, target.path, "only a regular file can be staged");
    dev_t device = (uint32_t)call->caller->call.data.args[request->value_index + 1];
    return negative_errno(mknodat(target.lookup.directory, target.lookup.name, request->mode, device));
}

int broker_link(BrokerCall *call)
{
    const FileBroker *broker = call->broker;
    Request *request = &call->request;
    Route route;
    AUTO(target_clear) Target from = TARGET_EMPTY;
    AUTO(target_clear) Target to = TARGET_EMPTY;
    if (request->flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH))
        return -EINVAL;
    request->from.is_descriptor = request->flags & AT_EMPTY_PATH && !*request->from.path;
    TRY(broker_call_resolve(call, &request->from,
                            request->flags & AT_SYMLINK_FOLLOW ? LOOKUP_FOLLOW : LOOKUP_NO_FOLLOW, &from));
    TRY(from.error);
    TRY(broker_call_resolve(call, &request->to, LOOKUP_PARENT, &to));
    TRY(prepare_new_name(call, /* is_directory= */ false, &to, &route));
    TRY(broker_rules_check_write(&broker->rules, call->caller, &from, WRITE_CHANGE));
    if (from.path && broker_rules_find_secret(&broker->rules, from.path) == SECRET_SIBLING)
        return broker_rules_refuse(&broker->rules, from.path, "it can be a backup of a file with a secret");
    /* A second name would let the session write the host's file. Programs copy after this error. */
    if (route.kind != ROUTE_HOST ||
        staged_find_route(broker, from.path, target_is(&from, S_IFDIR)).kind != ROUTE_HOST)
        return -EXDEV;
    if (target_is(&from, S_IFLNK))
        TRY(broker_rules_check_link(&broker->rules, to.path, ""));
    AUTO(free) char *source = fd_path(from.lookup.file);
    return negative_errno(linkat(AT_FDCWD, source, to.lookup.directory, to.lookup.name, AT_SYMLINK_FOLLOW));
}

static int remove_entry(const BrokerCall *call, const Target *target)
{
    return negative_errno(unlinkat(target->lookup.directory, target->lookup.name, call->request.flags));
}

int broker_unlink(BrokerCall *call)
{
    FileBroker *broker = call->broker;
    AUTO(target_clear) Target target = TARGET_EMPTY;
    if (call->request.flags & ~AT_REMOVEDIR)
        return -EINVAL;
    TRY(broker_call_resolve(call, &call->request.from, LOOKUP_PARENT, &target));
    if (target.path && target.error == -ENOENT && broker_rules_grant_write(&broker->rules, target.path))
        return -ENOENT;
    TRY(broker_rules_check_write(&broker->rules, call->caller, &target, WRITE_REMOVE));
    TRY(broker_check_removal(call, &target));
    /* The kernel fails the call if the type has changed since, so its flag decides the route. */
    bool is_directory = call->request.flags;
    Route route = staged_find_route(broker, target.path, is_directory);
    if (route.kind != ROUTE_HOST && is_directory != target_is(&target, S_IFDIR))
        return is_directory ? -ENOTDIR : -EISDIR;
    if (route.kind != ROUTE_HOST)
        return staged_remove(call, route, &target, call->request.flags);
    TRY(broker_check_mount_point(call, &target));
    bool is_remembered = is_directory && target.path && staged_remembers_below(broker, target.path);
    if (is_remembered)
        TRY(broker_call_require_exclusive(call));
    int r = remove_entry(call, &target);
    if (r == -ENOTEMPTY) {
        TRY(staged_collect(call, &target));
        r = remove_entry(call, &target);
    }
    if (r == 0 && is_remembered)
        staged_forget_directory(broker, target.path);
    return r;
}
