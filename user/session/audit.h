/* `run --audit`: the command runs as it would without credguard, and the kernel reports what `run` would
 * refuse. */
#pragma once

#include "session/run.h"

/* Returns the command's wait status, or -errno. */
int session_audit(const Policy *policy, const RunOptions *options, Diagnostics *diagnostics);
