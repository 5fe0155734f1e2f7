/* Propagates path rules across symbolic links, so that back ends only ever match real paths. */
#pragma once

#include "policy/paths/rule_tree.h"

#define MAX_LINK_HOPS 40 /* as in the kernel */

/* Adds a rule at the target of each link that a rule names or passes through. A deny follows every
 * link. An allow follows only those that no session could have created. */
int rule_tree_follow_links(PathRuleTree *paths, Diagnostics *diagnostics);

/* Copies to `alias` the denies that apply at and below `path`, which is another name for it.
 * `denies` is EFFECTS_DENY or EFFECTS_HIDE. */
int rule_tree_add_alias(PathRuleTree *paths, const char *path, const char *alias, unsigned denies,
                        Diagnostics *diagnostics);

/* `pattern` is a deny that was once derived from the symbolic link `link`, which may since have been
 * repointed or removed. Returns the rule of `paths`, in one of the classes `denies`, that still denies the
 * same files by the link's name, or NULL. The rule is valid until `paths` changes. */
const PathRule *rule_tree_find_link_deny(const PathRuleTree *paths, const char *link, const char *pattern,
                                         unsigned denies);

/* Copies to `paths` the denies that `previous` had at former targets of links that are still denied. */
int rule_tree_keep_link_targets(const PathRuleTree *previous, PathRuleTree *paths, Diagnostics *diagnostics);
