/* Guards one container whose first process is waiting to start, whichever runtime made it. */
#pragma once

#include "supervisor/redirect_listener.h"

typedef struct {
    RedirectListener listener; /* with `origin` set, and after supervisor_take_secrets() */
    const char *state_directory;
    char *home;      /* the container's $HOME */
    uint64_t pod_id; /* of its pod's cgroup, or 0 */
    pid_t pid;       /* of its first process */
    Cgroup cgroup;
    int channel; /* to the process that waits for the result */
} ContainerSetup;

/* Starts the kernel guard unless the pod has it, and masks the files. If the container needs a supervisor,
 * redirects its connections, starts its monitor, and returns 1. Else returns 0. */
int container_guard(ContainerSetup *setup, Diagnostics *diagnostics);
/* Makes the calling process that supervisor, up to redirect_listener_run(). */
int container_start_supervisor(ContainerSetup *setup, Diagnostics *diagnostics);
