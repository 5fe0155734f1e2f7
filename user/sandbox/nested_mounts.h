/* The mount points of a mount namespace that the session has made. An agent's own sandbox relies on the
 * kernel's refusal to unlink or rename them, which does not apply to a call that PID 1 makes. */
#pragma once

#include "sandbox/caller.h"

/* Returns -EBUSY if the absolute `path` is a mount point in the caller's mount namespace. Thread-safe. */
int nested_mounts_check(const Caller *caller, const char *path);
