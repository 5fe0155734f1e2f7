/* The supervisor parses hostile input while it holds the secrets. So it drops its capabilities, and loses
 * exec, ptrace, and access to all files except reading the system's. */
#pragma once

#include "base/diagnostics.h"

/* Call it before the first thread starts. */
int confine_supervisor(Diagnostics *diagnostics);
