/* The kernel guard of `run`: a cgroup for the command, and the relay of its events to the session summary.
 * For a user who is not root, the daemon provides both. */
#pragma once

#include "events/log_file.h"
#include "session/daemon_client.h"
#include "session/run_options.h"

typedef struct {
    Cgroup cgroup;
    int lock;  /* on the cgroup's directory */
    int entry; /* for cgroup_enter() */
    LogReader log;
    SessionSummary *summary;
    DaemonClient *daemon_client; /* replaces `cgroup`, `lock` and `log` for an unprivileged user */
} RunGuard;

/* Returns -ESRCH to an unprivileged user if no daemon is running. */
int run_guard_start(const Policy *policy, const RunOptions *options, SessionSummary *summary,
                    Diagnostics *diagnostics, RunGuard *ret);
/* Reports the session's events to the summary until `fd` is readable. */
void run_guard_relay(RunGuard *guard, int fd);
/* Reports the last events, prints the summary, and removes the cgroup if it is empty. */
void run_guard_finish(RunGuard *guard);
/* Frees this process's copy of *guard, except `entry`. */
void run_guard_release(RunGuard *guard);
