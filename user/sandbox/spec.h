/* What a sandbox is made from. PID 1 inherits it through fork(). */
#pragma once

#include <signal.h>

#include "ipc/sandbox_protocol.h"
#include "os/process.h"
#include "policy/file_override.h"
#include "sandbox/port_forward.h"

typedef struct {
    const Policy *policy;
    const PolicyOptions *options; /* for reading it again */
    const char *events_file;      /* to protect, or NULL */
    /* For cgroup_enter(): of a cgroup in which the kernel guard enforces the denies, or -1. */
    int cgroup_entry;
    bool has_state_directory; /* without it, the private home and /tmp are in a tmpfs */
    FileOverrides *overrides;
    /* Before the command starts, `roots` is mounted over `system_roots`, unless that is nullptr. */
    const char *roots, *system_roots;
    char **arguments, **environment;
    const Descriptors *kept_fds;
    PublishedPorts published;
    sigset_t signal_mask;
    /* The session's resolver listens here. Its subnet has the synthetic addresses of external hosts. */
    uint32_t resolver_address, synthetic_netmask;
} SandboxSpec;
