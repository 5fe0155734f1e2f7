/* Finds the programs in the home directory, and the installations that they belong to. */
#pragma once

#include "policy/home_table.h"
#include "policy/policy.h"

/* Adds to policy->home_paths the tools of `table`, and each directory on PATH with its installation prefix.
 * Adds the config files of those prefixes to policy->config_files. Needs the complete path rules. */
void home_toolchains_add(Policy *policy, const HomeTable *table);

/* Returns `search_path`, a value of PATH, with each entry that leads from outside the home directory to
 * policy->home_paths replaced by its target. fnm keeps such a link in $XDG_RUNTIME_DIR, which is private. The
 * caller frees the result. */
char *home_toolchains_resolve_search_path(const Policy *policy, const char *search_path);
