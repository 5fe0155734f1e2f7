/* The calls that change a file without opening it. */
#include <linux/limits.h>
#include <sys/xattr.h>

#include "os/file.h"
#include "sandbox/guard_probe.h"
#include "sandbox/staged_calls.h"

static uint64_t get_value(const BrokerCall *call, size_t offset)
{
    return call->caller->call.data.args[call->request.value_index + offset];
}

static int change_xattr(const BrokerCall *call, const char *path)
{
    char name[PATH_MAX];
    size_t index = call->request.value_index, size = get_value(call, 2);
    TRY(caller_read_path(call->caller, index, name));
    if (call->request.operation == OPERATION_REMOVEXATTR)
        return negative_errno(removexattr(path, name));
    if (size > XATTR_SIZE_MAX)
        return -E2BIG;
    AUTO(free) char *value = check_alloc(malloc(size + 1));
    TRY(caller_read(call->caller, index + 1, value, size));
    return negative_errno(setxattr(path, name, value, size, (int)get_value(call, 3)));
}

/* A session has one user and one group, which a nested user namespace can give other numbers. */
static int map_id(const Caller *caller, const char *map_name, uint32_t id, uint32_t own_id, uint32_t *ret)
{
    AUTO(buffer_clear) Buffer map = {};
    *ret = id == UINT32_MAX ? id : own_id;
    if (id == UINT32_MAX)
        return 0;
    AUTO(close) int fd = caller_open_proc(caller, map_name, O_RDONLY);
    TRY(fd);
    TRY(fd_read_all(fd, KIB, &map));
    return map.len > 0 && strtoul(map.data, nullptr, 10) == id ? 0 : -EINVAL;
}

static int change_owner(const BrokerCall *call, int file)
{
    uint32_t uid, gid;
    TRY(map_id(call->caller, "uid_map", (uint32_t)get_value(call, 0), geteuid(), &uid));
    TRY(map_id(call->caller, "gid_map", (uint32_t)get_value(call, 1), getegid(), &gid));
    return negative_errno(fchownat(file, "", uid, gid, AT_EMPTY_PATH));
}

static int change_times(const BrokerCall *call, int file)
{
    struct timespec times[2];
    if (get_value(call, 0))
        TRY(caller_read(call->caller, call->request.value_index, times, sizeof(times)));
    return negative_errno(utimensat(file, "", get_value(call, 0) ? times : nullptr, AT_EMPTY_PATH));
}

static int apply_change(const BrokerCall *call, int file, bool is_link)
{
    AUTO(free) char *path = fd_path(file);
    switch (call->request.operation) {
    case OPERATION_TRUNCATE:
        return negative_errno(truncate(path, (off_t)get_value(call, 0)));
    case OPERATION_CHMOD:
        if (call->request.mode & S_IXUSR) { /* waits until no descriptor of the broker's can cause ETXTBSY */
            pthread_rwlock_wrlock(&call->broker->writers_lock);
            pthread_rwlock_unlock(&call->broker->writers_lock);
        }
        return is_link ? -EOPNOTSUPP : negative_errno(chmod(path, call->request.mode));
    case OPERATION_CHOWN:
        return change_owner(call, file);
    case OPERATION_UTIMENS:
        return change_times(call, file);
    default:
        return change_xattr(call, path);
    }
}

/* The sticky bit would make the guard take a denied file for an override. */
static int check_guard(const BrokerCall *call, const Target *target)
{
    Operation operation = call->request.operation;
    if (operation != OPERATION_TRUNCATE && !(operation == OPERATION_CHMOD && call->request.mode & S_ISVTX))
        return 0;
    int access_mode = operation == OPERATION_TRUNCATE ? O_WRONLY : O_RDONLY;
    return guard_probe_check(call->broker->rules.guard_probe, target->lookup.file, access_mode) < 0 ? -EACCES
                                                                                                    : 0;
}

int broker_change_attribute(BrokerCall *call)
{
    const FileBroker *broker = call->broker;
    Request *request = &call->request;
    AUTO(target_clear) Target target = TARGET_EMPTY;
    if (request->flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) ||
        (request->operation == OPERATION_TRUNCATE && (off_t)get_value(call, 0) < 0))
        return -EINVAL;
    if (request->from.is_descriptor && request->from.directory < 0)
        return -EBADF;
    request->from.is_descriptor |= request->flags & AT_EMPTY_PATH && !*request->from.path;
    TRY(broker_call_resolve(call, &request->from,
                            request->flags & AT_SYMLINK_NOFOLLOW ? LOOKUP_NO_FOLLOW : LOOKUP_FOLLOW,
                            &target));
    bool is_directory = target_is(&target, S_IFDIR);
    Route route = staged_find_route(broker, target.path, is_directory);
    /* A process whose working directory was there before the copy was mounted does not find the copy's files.
     */
    if (target.error < 0 && route.kind != ROUTE_INSIDE)
        return target.error;
    /* An installer sets the attributes of a file that it was allowed to create. */
    TRY(broker_rules_check_write(&broker->rules, call->caller, &target,
                                 request->operation == OPERATION_TRUNCATE ? WRITE_CHANGE : WRITE_ATTRIBUTE));
    if (route.kind == ROUTE_TEMPORARY) {
        int content = staged_find_temporary(broker, &target);
        TRY(content);
        return apply_change(call, content, /* is_link= */ false);
    }
    bool is_harmless = request->operation == OPERATION_CHOWN || request->operation == OPERATION_UTIMENS;
    if ((route.kind == ROUTE_FILE || route.kind == ROUTE_INSIDE) && (!is_harmless || target.error < 0) &&
        (target.error < 0 || target.status.st_nlink > 0))
        TRY(staged_enter(call, route, 0, &target));
    else if (target_is(&target, S_IFREG))
        TRY(check_guard(call, &target));
    TRY(target.error);
    return apply_change(call, target.lookup.file, target_is(&target, S_IFLNK));
}
