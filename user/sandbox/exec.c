#include "sandbox/exec.h"

#include <fcntl.h>
#include <sched.h>

#include "os/file.h"
#include "os/process.h"
#include "sandbox/guard_probe.h"

/* Without nested mount namespaces, a file has one path, and the file broker need not check it.
 * The limit is set in a user namespace of the command's own, as PID 1 has to go on mounting. */
static int forbid_mount_namespaces(int proc, Identity identity)
{
    TRY(negative_errno(unshare(CLONE_NEWUSER)));
    TRY(identity_keep(proc, identity));
    return file_write_string(proc, "sys/user/max_mnt_namespaces", "0");
}

static int enter_sandbox(const SandboxSpec *spec, const MountTree *tree, const ExecOptions *options,
                         Diagnostics *diagnostics)
{
    AUTO(close) int proc = directory_open(AT_FDCWD, "/proc");
    TRY_OR(diagnostics, negative_errno(fchdir(tree->root)), "cannot enter the sandbox");
    TRY_OR(diagnostics, negative_errno(chroot(".")), "cannot enter the sandbox");
    TRY_OR(diagnostics, negative_errno(chdir(tree->plan.working_directory)), "cannot enter %s",
           tree->plan.working_directory);
    if (!options->filter.has_nested_mounts)
        TRY_OR(diagnostics, forbid_mount_namespaces(proc, options->identity),
               "cannot limit nested namespaces");
    TRY_OR(diagnostics, identity_drop_capabilities(), "cannot drop capabilities");
    if (spec->cgroup_entry >= 0) {
        TRY_OR(diagnostics, cgroup_enter(spec->cgroup_entry), "cannot enter the guarded cgroup");
        TRY_OR(diagnostics, guard_probe_start(options->guard_probe), "cannot start a process");
    }

    TRY(descriptors_keep_only(spec->kept_fds, diagnostics));
    int notifications = filter_install(options->filter);
    TRY_OR(diagnostics, notifications, "cannot install the system call filter (it needs Linux 5.19)");
    return notifications;
}

void exec_main(const SandboxSpec *spec, const MountTree *tree, const ExecOptions *options, int channel)
{
    Diagnostics diagnostics = {};
    int notifications = enter_sandbox(spec, tree, options, &diagnostics);
    if (notifications < 0)
        message_send_result(channel, notifications, &diagnostics);
    if (notifications < 0 || message_send(channel, (Message){.type = MESSAGE_READY}, notifications) < 0 ||
        message_receive(channel, 0, &MESSAGE_NONE) < 0)
        _exit(EXIT_GUARD_FAILED);

    environ = spec->environment;
    setrlimit(RLIMIT_NOFILE, &options->file_limit);
    sigprocmask(SIG_SETMASK, &spec->signal_mask, NULL);
    process_exec(spec->arguments);
}
