#include "sandbox/sandbox.h"

#include <sched.h>
#include <sys/syscall.h>

#include "ipc/channel.h"
#include "os/privileges.h"
#include "sandbox/init.h"

int sandbox_start(const SandboxSpec *spec, Diagnostics *diagnostics)
{
    int ends[2];
    TRY_OR(diagnostics, channel_open(ends), "cannot make a socket pair");

    /* The network namespace is slow to make, so PID 1 does that while the caller goes on. */
    Identity identity = {geteuid(), getegid()};
    int pid =
        negative_errno(syscall(SYS_clone, CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | SIGCHLD, 0, 0, 0, 0));
    if (pid < 0)
        return diagnostics_set_error(
            diagnostics, pid, "cannot make a user namespace: %s; " USER_NAMESPACE_HINT, strerror(-pid));
    close(ends[pid == 0 ? 0 : 1]);
    if (pid == 0)
        init_main(spec, identity, ends[1]);
    return ends[0];
}
