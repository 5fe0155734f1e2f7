/* A container's supervisor cannot open files. This process stays root, sends it the masked files and the
 * settings that change, and stops it when the container ends. It reads no secret. */
#pragma once

#include "secrets/source/file_watcher.h"

typedef struct {
    const char *state_directory, *supervisor_name;
    int container_pidfd;
    uint64_t pod_id; /* of the pod's cgroup, or 0 */
    SecretFileWatcher masked_files;
} Monitor;

[[noreturn]] void monitor_main(Monitor *monitor);
