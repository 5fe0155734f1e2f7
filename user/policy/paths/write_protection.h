/* Built-in write rules: the project is writable; settings, and whatever would run later outside the
 * session, are not. */
#pragma once

#include "policy/policy.h"

int protect_add_rules(Policy *policy, Diagnostics *diagnostics);

/* Denies writes to `name`, relative to `directory`. */
int protect_path(Policy *policy, const char *directory, const char *name, StagedKind staged,
                 Diagnostics *diagnostics);
/* Denies writes to the absolute `path` in a back end's own tree. Does nothing for nullptr. */
int protect_add_path(PathRuleTree *paths, const char *path, Diagnostics *diagnostics);
int protect_allow_writes(Policy *policy, const char *directory, Diagnostics *diagnostics);
