/* Finds and starts the daemon. Enforcement does not depend on it. */
#pragma once

#include <sys/types.h>

#include "base/diagnostics.h"

/* For the daemon: returns the descriptor of its lock file, or -EAGAIN if another daemon is running. With
 * `has_config`, it first kills a daemon that has none. */
int daemon_lock(bool has_config);
/* For the daemon: leaves and removes the cgroup that daemon_ensure_running() created. */
void daemon_leave_cgroup(void);
/* Tells systemd, if it asks, that the selected workloads are guarded. If `not_ready_reason` is not NULL,
 * it becomes the unit's status text instead, and the unit does not count as started. */
void daemon_notify_systemd(const char *not_ready_reason);

/* Publishes why the daemon's newest config is not in force, for `status`. NULL withdraws the message. */
int daemon_write_config_error(const char *message);
/* Returns the running daemon's message, which the caller frees, or NULL. */
char *daemon_read_config_error(void);

/* Returns the daemon's process ID, 0 if it is in another PID namespace, or -ESRCH. */
pid_t daemon_find_pid(void);
bool daemon_has_config(void);
/* Starts a daemon, unless one of this build or with a config is running. The caller holds the pin lock. */
int daemon_ensure_running(Diagnostics *diagnostics);
