/* Finds the other names of denied files: bind mounts, overlays and hard links.
 * A rule covers only a name. */
#pragma once

#include "os/mountinfo.h"
#include "policy/policy.h"

/* Both add a rule to `paths` for each name. */
int path_aliases_add_hard_links(const Policy *policy, PathRuleTree *paths, const MountTable *table,
                                Diagnostics *diagnostics);
int path_aliases_add_mounts(PathRuleTree *paths, const MountTable *table, Diagnostics *diagnostics);
