/* The last steps into the sandbox, in the process that becomes the command. */
#pragma once

#include <sys/resource.h>

#include "os/privileges.h"
#include "sandbox/mount_tree.h"
#include "sandbox/seccomp_filter.h"

typedef struct {
    FilterOptions filter;
    Identity identity;
    struct rlimit file_limit;
    int guard_probe; /* for guard_probe_start(), or -1 */
} ExecOptions;

/* Enters the sandbox, sends the seccomp listener or an error on `channel`, waits for a message there, and
 * executes the command. */
[[noreturn]] void exec_main(const SandboxSpec *spec, const MountTree *tree, const ExecOptions *options,
                            int channel);
