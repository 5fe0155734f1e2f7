/* Runs a command in user, mount, PID, IPC and network namespaces, under a policy. The sandbox's PID 1 keeps
 * the mounts current and makes the session's connections. It never holds a secret. */
#pragma once

#include "sandbox/spec.h"

/* Forks PID 1, and returns the channel to it, for sandbox_protocol.h. Closing that kills the command. */
int sandbox_start(const SandboxSpec *spec, Diagnostics *diagnostics);
