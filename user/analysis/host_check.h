/* What this kernel can enforce for the caller. */
#pragma once

#include "base/diagnostics.h"

typedef struct {
    const char *problem, *remedy;
} HostProblem;

/* Creates the namespaces of `run` in a child process. Returns NULL on success, or else a static object. */
const HostProblem *host_check_namespaces(void);
/* Returns 0 if the caller can use the kernel guard, or -errno with the reason in `diagnostics`. */
int host_check_guard(Diagnostics *diagnostics);
