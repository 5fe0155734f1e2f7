/* Finds the Verdict for a path or a variable. */
#pragma once

#include "analysis/exposure.h"

/* Both apply masks->policy, in which masks->denied_rules count as denies. `path` is absolute, and need not
 * exist. */
Verdict get_path_verdict(const Masks *masks, const char *path, bool writes);
Verdict get_variable_verdict(const Masks *masks, const char *name);
