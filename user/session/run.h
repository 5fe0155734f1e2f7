/* One guarded command, from its policy to its exit. The calling process becomes the supervisor. */
#pragma once

#include "session/run_options.h"

/* Prints the notes before the command starts, and returns its wait status. */
int session_run(const Policy *policy, const RunOptions *options, Diagnostics *diagnostics);
