/* Follows the `source` commands of shell start-up files, without running them. */
#pragma once

#include "policy/policy.h"

/* Scans the shell scripts in policy->config_files from `first_index` on, and appends each file that they
 * source. If `protects`, also write-protects those files. */
int shell_includes_add(Policy *policy, size_t first_index, bool protects, Diagnostics *diagnostics);
