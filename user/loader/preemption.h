/* The kernel skips a tracing program that is already active on the same CPU, and a skipped fmod_ret program
 * allows the operation. So fmod_ret is safe only if the kernel cannot preempt a program. */
#pragma once

#include "base/diagnostics.h"

/* Returns 0 if the current preemption model is known to be none or voluntary. Otherwise returns -ENOTSUP,
 * with a message that names the model and the lsm= boot option. Needs root. */
int preemption_check_model(Diagnostics *diagnostics);
