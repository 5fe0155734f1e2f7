/* The line about staged writes in the summary at the end of a session. */
#pragma once

#include "policy/base_directories.h"

/* Returns the escaped line, which the caller frees, or nullptr if no change is staged. Without a store it
 * costs one failed open(). */
char *staging_format_summary(const BaseDirectories *directories);
