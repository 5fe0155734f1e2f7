/* Which paths are staged: those of policy/staged.json at any depth, and those of a policy's staged rules.
 * Case is ignored, as some file systems do. */
#pragma once

#include "policy/paths/rule_tree.h"

/* The staged file or directory that is a path, or contains it. */
typedef struct {
    size_t length; /* of its path, which is a prefix of the given one; 0 if nothing is staged there */
    StagedKind kind;
    bool is_from_table;
} StagedName;

/* Initialises *ret with the table and the staged rules of `paths`. Clear it after a failure too. */
int staged_names_build(const PathRuleTree *paths, Diagnostics *diagnostics, PathRuleTree *ret);

/* `path` is absolute, and has no links. `is_directory` is about its last component. A name that ends within
 * the first `skipped_length` bytes is ignored. */
StagedName staged_names_find(const PathRuleTree *names, const char *path, bool is_directory,
                             size_t skipped_length);
/* Whether a staged name continues from the last component of `path`, so that a link there would redirect it.
 */
bool staged_names_continue(const PathRuleTree *names, const char *path);
/* Whether the same relative paths are staged below both directories. */
bool staged_names_are_equivalent(const PathRuleTree *names, const char *first, const char *second);

/* Whether `path` lies below a directory of installed packages, such as node_modules. */
bool path_is_in_packages(const char *path);
/* Whether `path` lies below a directory named .git. */
bool path_is_in_git_directory(const char *path);
