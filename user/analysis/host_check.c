#include "analysis/host_check.h"

#include <sched.h>
#include <sys/wait.h>

#include "guard/daemon_protocol.h"
#include "ipc/channel.h"
#include "loader/programs.h"
#include "os/file.h"
#include "os/mount.h"
#include "os/privileges.h"
#include "os/process.h"
#include "sandbox/seccomp_filter.h"

enum {
    LACKS_NAMESPACES = 1,
    LACKS_PROC,
    LACKS_FILTER,
};

static const HostProblem PROBLEMS[] = {
    [LACKS_NAMESPACES] = {USER_NAMESPACE_PROBLEM, USER_NAMESPACE_REMEDY},
    [LACKS_PROC] = {"a new /proc cannot be mounted", "start the container with its own unmasked"},
    [LACKS_FILTER] = {"the system call filter cannot be installed", "use Linux 5.19 or later"},
};

/* Runs as PID 1 of the new PID namespace, and returns its exit status. */
static int probe_as_init(void)
{
    if (mount_new("proc", NULL, MOUNT_WRITABLE | MOUNT_ATTR_NOEXEC) < 0)
        return LACKS_PROC;
    return identity_drop_capabilities() < 0 || filter_install((FilterOptions){}) < 0 ? LACKS_FILTER : 0;
}

static int probe_namespaces(void)
{
    Identity identity = {.uid = geteuid(), .gid = getegid()};
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID) < 0 ||
        identity_keep(directory_open(AT_FDCWD, "/proc"), identity) < 0 ||
        mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return LACKS_NAMESPACES;
    pid_t child = process_spawn(nullptr, SPAWN_PLAIN, nullptr);
    if (child == 0)
        _exit(probe_as_init());
    return WEXITSTATUS(process_await(child));
}

const HostProblem *host_check_namespaces(void)
{
    pid_t child = process_spawn(nullptr, SPAWN_PLAIN, nullptr);
    if (child == 0)
        _exit(probe_namespaces());
    int status = process_await(child);
    if (status == 0)
        return nullptr;
    int code = WEXITSTATUS(status);
    return &PROBLEMS[code == LACKS_PROC || code == LACKS_FILTER ? code : LACKS_NAMESPACES];
}

int host_check_guard(Diagnostics *diagnostics)
{
    if (geteuid() == 0)
        return programs_check(diagnostics);
    AUTO(close) int daemon = channel_connect(DAEMON_SOCKET);
    if (daemon < 0)
        return diagnostics_set_error(diagnostics, -EPERM, "it needs root, or a running `credguard daemon`");
    return 0;
}
