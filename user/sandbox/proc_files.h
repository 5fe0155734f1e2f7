/* PID 1's access to /proc through directories that it keeps open, since brokered calls spend much of their
 * time on these lookups. */
#pragma once

#include <sys/types.h>

typedef struct {
    int directory;
    char name[64];
} ProcPath;

/* Call once, before the others. */
int proc_files_open(void);
/* "/proc/`thread`/`name`", followed by `number` unless that is negative. */
ProcPath proc_get_thread_path(pid_t thread, const char *name, int number);
/* "/proc/self/fd/`fd`". */
ProcPath proc_get_fd_path(int fd);
