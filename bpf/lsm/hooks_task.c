/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Keeps a session from reaching secrets through other processes, and from leaving the guard. */
#include <asm/ioctls.h>
#include <linux/fs.h>
#include <linux/fsverity.h>
#include <linux/sched.h>

#include "bpf/lsm/guard.h"

#define SIGNAL_CONTINUE 18
#define SIGNAL_SUSPEND 20
#define SIGNAL_WINDOW 28

INLINE __u64 get_task_cgroup(__u64 task)
{
    return PEEK(css_set, PEEK(task_struct, task, cgroups), dfl_cgrp);
}

INLINE int evaluate_process(struct scratch *scratch)
{
    __u64 task = scratch->request.target_object;
    scratch->event.number = (__u32)PEEK(task_struct, task, tgid);
    return session_contains(scratch, get_task_cgroup(task)) ? CAUSE_NONE : scratch->request.cause;
}

INLINE int check_process(const struct task_struct *task, __u8 cause, bool quiet)
{
    if (!guard_mode())
        return 0;
    return evaluate_request(
        &(struct access_request){
            .target_object = pointer_to_address(task), .kind = KIND_PROCESS, .cause = cause, .quiet = quiet},
        evaluate_process);
}

/* Memory, environment, descriptors, and /proc/PID/root and cwd. */
HOOK(ptrace_access_check)
{
    return check_process(ARGUMENT(task_struct, 0), CAUSE_EXTERNAL_PROCESS,
                         arguments[1] & PTRACE_MODE_NOAUDIT);
}

/* A signal can make a process dump core or open a debugger's port. Job control is left alone. */
HOOK(task_kill)
{
    int signal = (int)arguments[2];
    /* A driver sends with credentials. 6.12's verifier would take the pointer itself for never NULL. */
    if (signal == 0 || signal == SIGNAL_CONTINUE || signal == SIGNAL_SUSPEND || signal == SIGNAL_WINDOW ||
        !guard_mode() || pointer_to_address(ADDRESS(arguments[3])))
        return 0;
    return check_process(ARGUMENT(task_struct, 0), CAUSE_SIGNAL, false) ? -EPERM : 0;
}

/* A resource limit can make a process dump core too. */
HOOK(task_setrlimit)
{
    return check_process(ARGUMENT(task_struct, 0), CAUSE_SIGNAL, false) ? -EPERM : 0;
}

INLINE int check_forbidden(__u8 cause, int error)
{
    if (!guard_mode())
        return 0;
    return evaluate_request(&(struct access_request){.kind = KIND_PROCESS, .cause = cause},
                            evaluate_known_cause)
               ? error
               : 0;
}

/* On ENOSYS, callers fall back to a plain fork. */
HOOK(task_alloc)
{
    return arguments[1] & CLONE_INTO_CGROUP ? check_forbidden(CAUSE_CGROUP, -ENOSYS) : 0;
}

HOOK(bpf)
{
    return check_forbidden(CAUSE_BPF, -EPERM);
}

/* On EACCES, the kernel would still hand over a key that the caller possesses. */
HOOK(key_permission)
{
    return (__u32)arguments[2] == bpf_core_enum_value(enum key_need_perm, KEY_NEED_READ)
               ? check_forbidden(CAUSE_KEYRING, -EPERM)
               : 0;
}

/* ext4's second number for FS_IOC_SETVERSION, and its 32-bit form. */
#define EXT4_IOC_SETVERSION _IOW('f', 4, long)
#define EXT4_IOC32_SETVERSION _IOW('f', 4, int)

INLINE bool ioctl_changes_inode(__u32 command)
{
    switch (command) {
    case FS_IOC_SETFLAGS:
    case FS_IOC32_SETFLAGS:
    case FS_IOC_FSSETXATTR:
    case FS_IOC_SETVERSION:
    case FS_IOC32_SETVERSION:
    case EXT4_IOC_SETVERSION:
    case EXT4_IOC32_SETVERSION:
    case FS_IOC_ENABLE_VERITY:
    case FS_IOC_SET_ENCRYPTION_POLICY:
        return true;
    default:
        return false;
    }
}

INLINE int check_ioctl(const struct file *file, __u32 command)
{
    if (ioctl_changes_inode(command))
        return guard_mode() ? clamp_verdict(decide_inode_ioctl(pointer_to_address(file))) : 0;
    return command == TIOCSTI || command == TIOCLINUX ? check_forbidden(CAUSE_TERMINAL, -EPERM) : 0;
}

HOOK(file_ioctl)
{
    return check_ioctl(ARGUMENT(file, 0), (__u32)arguments[1]);
}

HOOK(file_ioctl_compat)
{
    return check_ioctl(ARGUMENT(file, 0), (__u32)arguments[1]);
}

/* Opening somebody else's terminal would let a session read what is typed there. */
GLOBAL int evaluate_terminal(struct scratch *scratch)
{
    if (!scratch)
        return CAUSE_TERMINAL;
    __u64 task = bpf_get_current_task(), terminal = scratch->request.target_object;
    __u64 descriptors = PEEK(fdtable, PEEK(files_struct, PEEK(task_struct, task, files), fdt), fd);
    for (__u64 fd = 0; fd < 3; fd++)
        if (PEEK(file, peek(descriptors + fd * sizeof(void *)), f_path.dentry) ==
            scratch->request.path.dentry)
            return CAUSE_NONE;
    __u64 login = PEEK(tty_struct, terminal, ctrl.session);
    __u64 link = login ? peek(login + OFFSET(pid, tasks[PIDTYPE_SID])) : 0;
    if (!link || terminal == PEEK(signal_struct, PEEK(task_struct, task, signal), tty))
        return CAUSE_NONE;
    __u64 user = link - OFFSET(task_struct, pid_links[PIDTYPE_SID]);
    return session_contains(scratch, get_task_cgroup(user)) ? CAUSE_NONE : CAUSE_TERMINAL;
}
