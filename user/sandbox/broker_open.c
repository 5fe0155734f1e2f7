#include <linux/openat2.h>

#include "os/file.h"
#include "sandbox/guard_probe.h"
#include "sandbox/path_descriptor.h"
#include "sandbox/staged_calls.h"

static constexpr int MAX_ATTEMPTS = 200;
static constexpr useconds_t RETRY_MICROSECONDS = 5000;
/* The file has changed since it was resolved, or its copy is about to be mounted again. */
static constexpr int RETRY_OPEN = NEEDS_EXCLUSIVE_LOCK - 1;

static int reopen_file(int fd, int flags)
{
    AUTO(free) char *path = fd_path(fd);
    return negative_errno(open(path, (flags & ~(O_CREAT | O_EXCL | O_NOFOLLOW)) | O_CLOEXEC, 0));
}

static int create_file(const BrokerCall *call, const Target *target)
{
    const Request *request = &call->request;
    TRY(staged_check_new_head(call, target));
    TRY(caller_use_umask(call->caller));
    int fd = negative_errno(openat(target->lookup.directory, target->lookup.name,
                                   request->flags | O_EXCL | O_CLOEXEC, request->mode));
    return fd == -EEXIST && !(request->flags & O_EXCL) ? RETRY_OPEN : fd;
}

static int get_creation_mode(const BrokerCall *call)
{
    int mask = caller_get_status(call->caller, "Umask", 8);
    TRY(mask);
    return (int)(call->request.mode & 0777) & ~mask;
}

/* The session's own file can have a mode that forbids the open which creates it. */
static int open_new_file(int file, int flags)
{
    uint64_t capabilities = thread_use_capabilities(UINT64_MAX);
    int fd = reopen_file(file, flags | O_TRUNC);
    thread_use_capabilities(capabilities);
    return fd;
}

static int open_staged(const BrokerCall *call, Route route, Target *target)
{
    int flags = call->request.flags;
    TRY(broker_call_require_exclusive(call));
    bool is_new = target->error < 0 || staged_is_removed(call->broker, target);
    int mode = get_creation_mode(call);
    TRY(mode);
    if (route.kind == ROUTE_TEMPORARY) {
        int content = is_new ? staged_create_temporary(call, target, (mode_t)mode)
                             : staged_find_temporary(call->broker, target);
        TRY(content);
        return is_new ? open_new_file(content, flags) : reopen_file(content, flags);
    }
    TRY(staged_enter(call, route, (mode_t)mode, target));
    if (route.kind == ROUTE_FILE && is_new) {
        AUTO(free) char *path = fd_path(target->lookup.file);
        TRY(negative_errno(chmod(path, (mode_t)mode)));
        return open_new_file(target->lookup.file, flags);
    }
    if (target->error < 0)
        return flags & O_CREAT ? create_file(call, target) : target->error;
    if ((flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL))
        return -EEXIST;
    return target_is(target, S_IFREG) ? reopen_file(target->lookup.file, flags) : -EACCES;
}

/* Only a mount hides the real file behind a copy, and the kernel detaches that when the host replaces it. */
static int check_secret(const BrokerCall *call, const Target *target)
{
    const FileBroker *broker = call->broker;
    if (!target->path || !target_is(target, S_IFREG) || target->status.st_dev == broker->rules.copy_device)
        return 0;
    SecretKind kind = broker_rules_find_secret(&broker->rules, target->path);
    if (kind == SECRET_SIBLING)
        return broker_rules_refuse(&broker->rules, target->path,
                                   "it can be a backup of a file with a secret");
    return kind != SECRET_FILE || staged_mounts_show(&broker->staged, target->path, &target->status)
               ? 0
               : RETRY_OPEN;
}

/* The kernel guard judges the descriptor when the caller receives it, which is too late for O_TRUNC. */
static int check_guard(const BrokerCall *call, const Target *target)
{
    if (!(call->request.flags & O_TRUNC) || !target->path || !target_is(target, S_IFREG) ||
        target->status.st_size == 0)
        return 0;
    int r = guard_probe_check(call->broker->rules.guard_probe, target->lookup.file, O_WRONLY);
    /* If the session has killed the probe, the path decides about a file with one name. */
    if (r == -EPIPE)
        return target->status.st_nlink <= 1 ? 0 : -EACCES;
    return r;
}

static int open_existing(BrokerCall *call, const Target *target)
{
    int flags = call->request.flags;
    if ((flags & O_TMPFILE) == O_TMPFILE) {
        TRY(caller_use_umask(call->caller));
        return negative_errno(openat(target->lookup.file, ".", flags | O_CLOEXEC, call->request.mode));
    }
    if ((flags & O_ACCMODE) != O_WRONLY) {
        TRY(broker_rules_check_read(&call->broker->rules, call->caller, target));
        TRY(check_secret(call, target));
    }
    TRY(check_guard(call, target));
    /* A file that becomes staged from here on is copied, so this inode never is. */
    broker_call_unlock(call);
    return lookup_open(call->caller, &target->lookup, &target->status, flags);
}

static int open_file(BrokerCall *call)
{
    const FileBroker *broker = call->broker;
    int flags = call->request.flags;
    bool is_exclusive = (flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL);
    AUTO(target_clear) Target target = TARGET_EMPTY;
    TRY(broker_call_resolve(call, &call->request.from,
                            flags & O_NOFOLLOW || is_exclusive ? LOOKUP_NO_FOLLOW : LOOKUP_FOLLOW, &target));
    bool is_absent = target.error < 0 || staged_is_removed(broker, &target);
    if (is_absent && !(flags & O_CREAT) && !target_is(&target, S_IFDIR) &&
        (target.error < 0 || (flags & O_ACCMODE) != O_RDONLY))
        return -ENOENT;
    if (!is_absent && is_exclusive)
        return -EEXIST;
    if (!is_absent)
        TRY(broker_rules_check_followed_links(&broker->rules, &target));
    bool writes = target.error < 0 || (flags & O_ACCMODE) != O_RDONLY || flags & O_TRUNC || is_exclusive;
    if (target_is(&target, S_IFDIR) || target_is(&target, S_IFLNK) || !writes)
        return open_existing(call, &target);

    WriteKind kind = target.error < 0 && (flags & O_ACCMODE) == O_WRONLY ? WRITE_CREATE : WRITE_CHANGE;
    TRY(broker_rules_check_write(&broker->rules, call->caller, &target, kind));
    Route route = staged_find_route(broker, target.path, /* is_directory= */ false);
    if (route.kind != ROUTE_HOST && (target.error < 0 || target.status.st_nlink > 0))
        return target.error < 0 || S_ISREG(target.status.st_mode) ? open_staged(call, route, &target)
                                                                  : -EACCES;
    return target.error < 0 ? create_file(call, &target) : open_existing(call, &target);
}

/* The kernel refuses to create a name with a trailing slash before it looks that name up. */
static int check_trailing_slash(const BrokerCall *call)
{
    const char *path = call->request.from.path;
    if (!(call->request.flags & O_CREAT) || !*path || path[strlen(path) - 1] != '/')
        return 0;
    AUTO(target_clear) Target parent = TARGET_EMPTY;
    TRY(broker_call_resolve(call, &call->request.from, LOOKUP_PARENT, &parent));
    return parent.caller_path ? -EISDIR : 0; /* "." and ".." have none */
}

/* Takes ownership of `fd`. Sending it with the response saves a round trip, but then the caller runs while
 * the broker still has the file open, and executing a file that is open for writing fails with ETXTBSY. */
static int send_descriptor(const BrokerCall *call, int fd)
{
    struct stat status;
    int flags = call->request.flags;
    bool is_read_only = (flags & O_ACCMODE) == O_RDONLY;
    bool is_new_data = (flags & O_ACCMODE) == O_WRONLY && flags & (O_TRUNC | O_EXCL) && !call->is_exclusive;
    if (is_new_data)
        pthread_rwlock_rdlock(&call->broker->writers_lock);
    bool is_combined = is_read_only || (is_new_data && fstat(fd, &status) == 0 &&
                                        !(status.st_mode & S_IXUSR) && !S_ISFIFO(status.st_mode));
    int number =
        caller_add_fd(call->caller, fd, flags & O_CLOEXEC, is_combined ? SECCOMP_ADDFD_FLAG_SEND : 0);
    close(fd);
    if (is_new_data)
        pthread_rwlock_unlock(&call->broker->writers_lock);
    TRY(number);
    if (!is_combined)
        caller_respond(call->caller, number);
    return CALL_ANSWERED;
}

static int open_path(BrokerCall *call)
{
    AUTO(target_clear) Target target = TARGET_EMPTY;
    const Request *request = &call->request;
    LookupOptions options = {.proc = call->broker->resolver.proc,
                             .mode = request->flags & O_NOFOLLOW ? LOOKUP_NO_FOLLOW : LOOKUP_FOLLOW,
                             .resolve_flags = request->resolve};
    broker_call_unlock(call);
    TRY(lookup_path(call->caller, request->from.directory, request->from.path, options, &target.lookup));
    TRY(target.lookup.file);
    return path_descriptor_send(call->caller, request, target.lookup.file);
}

int broker_open(BrokerCall *call)
{
    if (call->request.flags & O_PATH)
        return open_path(call);
    TRY(check_trailing_slash(call));
    int fd = open_file(call);
    for (int attempt = 0; fd == RETRY_OPEN && attempt < MAX_ATTEMPTS; attempt++) {
        broker_call_unlock(call);
        usleep(attempt ? RETRY_MICROSECONDS : 0);
        broker_call_lock(call);
        fd = open_file(call);
    }
    TRY(fd == RETRY_OPEN ? -EACCES : fd);
    broker_call_unlock(call);
    return send_descriptor(call, fd);
}
