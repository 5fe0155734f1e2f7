/* An overlay mount and its layers are different names for the same files. */
#pragma once

#include "os/mountinfo.h"
#include "policy/paths/rule_tree.h"

/* Copies the denies of each overlay to its layers, and back. `denies` is as for rule_tree_add_alias(). */
int rule_tree_add_overlay_layers(PathRuleTree *paths, const MountTable *table, unsigned denies,
                                 Diagnostics *diagnostics);
