/* Captures why the kernel rejected a program. CREDGUARD_BPF_LOG=1 prints all that libbpf and the verifier
 * say. */
#pragma once

#include "base/diagnostics.h"

/* Call it before loading programs. */
void libbpf_log_listen(void);
/* Sets the error in `diagnostics` from the captured message, and returns `error`. */
int libbpf_log_report(Diagnostics *diagnostics, int error);

/* Returns 0, or -errno if the libbpf call that returned `result` has failed. */
static inline int libbpf_get_errno(const void *result)
{
    return result ? 0 : negative_errno(-1);
}
