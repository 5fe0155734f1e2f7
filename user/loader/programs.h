/* Loads the kernel programs, attaches them, and tests that they deny access. */
#pragma once

#include "loader/pins.h"

/* Returns the name of this build's pin directory, which the caller frees. */
char *programs_build(void);

/* Fails if the kernel refuses the programs or could skip them. It changes nothing. */
int programs_check(Diagnostics *diagnostics);

/* Does nothing when this build's programs are in force. Another build's are dropped only once the new
 * ones work. After a failure, nothing has changed. */
int programs_ensure(Pins *pins, Diagnostics *diagnostics);
