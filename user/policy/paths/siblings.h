/* The lock, temporary and backup files that tools and editors write beside a file, with the same content. */
#pragma once

#include "policy/paths/rule_tree.h"

/* Appends the paths of which the absolute `path` would be a sibling, judged by its name alone. */
void siblings_list_originals(const char *path, Strings *into);

/* Whether a trusted allowRead names exactly the path of `match`, and not only a directory above it. */
bool siblings_is_allowed(const PathRuleTree *paths, const PathMatch *match);

/* Returns the rule of the preset or a mask that denies a file of which `path` is a sibling, or NULL. */
const PathRule *siblings_find_deny(const PathRuleTree *paths, const char *path);

/* Adds `rule` for PATH~, for PATH.lock if `denies_lock`, and for the existing siblings of the literal PATH in
 * rule.pattern. It uses no wildcard, which would slow the kernel guard for every file in the directory. */
int siblings_add_rules(PathRuleTree *paths, PathRule rule, bool denies_lock, Diagnostics *diagnostics);
