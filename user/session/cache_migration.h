/* Moves a project's caches and agents' history from $XDG_CACHE_HOME/credguard, where earlier versions kept
 * them, into its private home. */
#pragma once

#include "policy/policy.h"

/* Call it as the session's user, before the session starts. It waits for another process that is migrating
 * the same project, and resumes the work of one that was killed. It overwrites nothing: where the private
 * home has a different file of the same name, the old one gets the suffix ".migrated-MTIME". A failure adds a
 * warning, and the next session tries again. */
void cache_migration_run(const Policy *policy, Diagnostics *diagnostics);
