/* Asks the kernel guard whether the session may open a file. The guard also knows denied files by identity,
 * after a move or under a hard link, but does not apply to PID 1. So a process in the guarded cgroup makes a
 * trial open for the broker. */
#pragma once

/* Starts that process as a child of PID 1, from a process that is in the cgroup. It serves `channel`. */
int guard_probe_start(int channel);
/* Returns -EACCES if the guard denies opening the O_PATH descriptor `fd` with `access_mode`, -EPIPE if the
 * process has been killed, or 0. A negative `channel` means that there is no guard. Thread-safe. */
int guard_probe_check(int channel, int fd, int access_mode);
