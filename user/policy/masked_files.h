/* Decides whether and where the copy of a masked file is mounted. The real file is always denied. */
#pragma once

#include "policy/policy.h"

/* Turns each file mask that cannot apply into a deny, with a warning. Needs the complete path rules. */
int validate_masked_files(Policy *policy, bool can_mount, Diagnostics *diagnostics);

/* Returns the deny that overrides a mask of `path` from `scope`, or NULL. */
const PathRule *masked_file_find_deny(const PathRuleTree *paths, const char *path, Scope scope);

/* Returns the mount point of the copy, which the caller frees, or NULL if its directory is absent. A symbolic
 * link in the last component is not resolved, so that the host can repoint it. */
char *masked_file_get_mount_point(const Credential *file);
