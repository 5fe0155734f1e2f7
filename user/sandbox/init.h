/* PID 1 of the session. */
#pragma once

#include "os/privileges.h"
#include "sandbox/spec.h"

/* `identity` is the caller's outside the user namespace, and `control` the channel to the supervisor. */
[[noreturn]] void init_main(const SandboxSpec *spec, Identity identity, int control);
