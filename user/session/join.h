/* `run --cgroup`: a command inside a session that is attached already, with that session's sentinels. */
#pragma once

#include "session/run.h"

/* Executes the command in the cgroup `name`. Returns only on failure. */
int session_join(const char *name, const RunOptions *options, Diagnostics *diagnostics);
