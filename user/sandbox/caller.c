#include "sandbox/caller.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/uio.h>

#include "os/file.h"
#include "os/privileges.h"
#include "sandbox/proc_files.h"

static constexpr size_t MIN_PAGE_SIZE = 4096;

bool caller_is_waiting(const Caller *caller)
{
    return ioctl(caller->notifications, SECCOMP_IOCTL_NOTIF_ID_VALID, &caller->call.id) == 0;
}

void caller_respond(const Caller *caller, int result)
{
    struct seccomp_notif_resp response = {.id = caller->call.id};
    if (result < 0)
        response.error = result;
    else
        response.val = result;
    (void)ioctl(caller->notifications, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

void caller_continue(const Caller *caller)
{
    struct seccomp_notif_resp response = {.id = caller->call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    (void)ioctl(caller->notifications, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

/* `transfer` is process_vm_readv() or process_vm_writev(). */
static int transfer_memory(typeof(&process_vm_readv) transfer, const Caller *caller, uint64_t address,
                           void *buffer, size_t size)
{
    struct iovec local = {.iov_base = buffer, .iov_len = size}, remote = local;
    remote.iov_base = (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
    return transfer((pid_t)caller->call.pid, &local, 1, &remote, 1, 0) == (ssize_t)size ? 0 : -EFAULT;
}

int caller_read(const Caller *caller, size_t index, void *into, size_t size)
{
    return transfer_memory(process_vm_readv, caller, caller->call.data.args[index], into, size);
}

int caller_read_path(const Caller *caller, size_t index, char into[static PATH_MAX])
{
    /* Page by page, since the string can end just before an unmapped page. */
    for (size_t length = 0, size; length < PATH_MAX; length += size) {
        uint64_t address = caller->call.data.args[index] + length;
        size = size_min(MIN_PAGE_SIZE - address % MIN_PAGE_SIZE, PATH_MAX - length);
        TRY(transfer_memory(process_vm_readv, caller, address, into + length, size));
        if (memchr(into + length, '\0', size))
            return 0;
    }
    return -ENAMETOOLONG;
}

int caller_write(const Caller *caller, size_t index, const void *from, size_t size)
{
    return transfer_memory(process_vm_writev, caller, caller->call.data.args[index], (void *)from, size);
}

int caller_open_proc(const Caller *caller, const char *name, int flags)
{
    ProcPath path = proc_get_thread_path((pid_t)caller->call.pid, name, -1);
    return negative_errno(openat(path.directory, path.name, flags | O_CLOEXEC));
}

/* Reads the first `limit` bytes of /proc/TID/status. */
static int read_status(const Caller *caller, size_t limit, Buffer *into)
{
    AUTO(close) int fd = caller_open_proc(caller, "status", O_RDONLY);
    TRY(fd);
    int size = negative_errno(read(fd, buffer_reserve(into, limit), limit));
    TRY(size);
    buffer_commit(into, (size_t)size);
    return 0;
}

static int64_t find_field(const Buffer *status, const char *field, int base)
{
    AUTO(free) char *label = xasprintf("\n%s:", field);
    const char *line = strstr(buffer_bytes(status).data, label);
    return line ? (int64_t)(strtoull(line + strlen(label), nullptr, base) & INT64_MAX) : -ESRCH;
}

int caller_get_status(const Caller *caller, const char *field, int base)
{
    AUTO(buffer_clear) Buffer status = {};
    TRY(read_status(caller, KIB, &status));
    return (int)find_field(&status, field, base);
}

bool caller_has_signal(const Caller *caller)
{
    AUTO(buffer_clear) Buffer status = {};
    if (read_status(caller, 64 * KIB, &status) < 0)
        return true;
    return (find_field(&status, "SigPnd", 16) | find_field(&status, "ShdPnd", 16)) &
           ~find_field(&status, "SigBlk", 16);
}

int caller_use_umask(const Caller *caller)
{
    static thread_local bool has_own_umask;
    if (!has_own_umask)
        TRY(negative_errno(unshare(CLONE_FS)));
    has_own_umask = true;
    int mask = caller_get_status(caller, "Umask", 8);
    TRY(mask);
    umask((mode_t)mask);
    return 0;
}

uint64_t thread_use_capabilities(uint64_t mask)
{
    static thread_local uint64_t current = UINT64_MAX;
    static thread_local bool is_known;
    if ((!is_known || mask != current) && identity_set_capabilities(mask) < 0)
        _exit(EXIT_GUARD_FAILED);
    is_known = true;
    return EXCHANGE(current, mask);
}

static int open_pidfd(const Caller *caller)
{
    int process = pidfd_open((pid_t)caller->call.pid, 0);
    if (process >= 0)
        return process;
    int leader = caller_get_status(caller, "Tgid", 10);
    TRY(leader);
    return negative_errno(pidfd_open(leader, 0));
}

int caller_get_fd(const Caller *caller, int fd)
{
    AUTO(close) int process = open_pidfd(caller);
    TRY(process);
    return negative_errno(pidfd_getfd(process, fd, 0));
}

int caller_open_directory(const Caller *caller, int fd)
{
    return fd == AT_FDCWD ? caller_open_proc(caller, "cwd", O_PATH) : caller_get_fd(caller, fd);
}

int caller_add_fd(const Caller *caller, int fd, bool close_on_exec, unsigned flags)
{
    struct seccomp_notif_addfd request = {
        .id = caller->call.id,
        .flags = flags,
        .srcfd = (uint32_t)fd,
        .newfd_flags = close_on_exec ? O_CLOEXEC : 0,
    };
    return negative_errno(ioctl(caller->notifications, SECCOMP_IOCTL_NOTIF_ADDFD, &request));
}
