/* Lets a session commit, and keeps it from changing what git would run later. */
#pragma once

#include "policy/policy.h"

/* Also adds git's config files to policy->config_files, and sets policy->git_directory. */
int git_add_rules(Policy *policy, Diagnostics *diagnostics);
