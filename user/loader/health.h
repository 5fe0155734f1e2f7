/* Checks that the pinned programs, of any build, still see every operation. Needs root, and no lock. */
#pragma once

#include "base/diagnostics.h"

/* Returns a message, which the caller frees, if the kernel has skipped a program (a recursion miss) or a
 * counter cannot be read. Returns NULL otherwise, and if nothing is pinned. The counters last until the
 * programs are unloaded or replaced. */
char *health_describe_misses(void);

/* Fails if the programs are attached through fmod_ret and preemption_check_model() fails. */
int health_check_preemption(Diagnostics *diagnostics);
