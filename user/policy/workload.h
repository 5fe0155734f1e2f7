/* Rules for a fleet's workloads, whose files cannot be inspected, so their homes and project are patterns. */
#pragma once

#include "policy/base_directories.h"
#include "policy/paths/rule_tree.h"

/* For WORKLOAD_HOST, the homes include those of every account in this file, system accounts too. */
#define ACCOUNTS_FILE "/etc/passwd"

/* Whether `pattern`, expanded for `home`, applies. A home that the whole system shares, such as "/", accepts
 * only patterns for its dotfiles: a deny of "~" must not deny every file. */
bool workload_home_accepts(const char *home, const char *pattern);

/* Repeats the rules under the other names that such files usually have, and sets skips_root_globstar. */
int workload_add_aliases(Workload workload, PathRuleTree *paths, Diagnostics *diagnostics);
