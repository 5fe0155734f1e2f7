/* Visits the files that the path rules can match, and no others. */
#pragma once

#include "policy/paths/rule_tree.h"

/* The number of entries to visit inside one denied directory before its subdirectories are skipped. */
#define WALK_BUDGET 10000

typedef struct {
    int directory;
    const char *name, *path;
    unsigned char type; /* DT_* */
    const PathMatch *parent, *match;
} WalkEntry;

/* A visitor returns 0, -errno to stop, or WALK_ENTER to visit every entry of a directory, matched or not. */
#define WALK_ENTER 1
typedef int (*WalkVisitor)(void *context, const WalkEntry *entry);

#define WALK_INCOMPLETE 1

/* Visits `start`, its parents, and what lies below it. Links are reported and not followed. What cannot be
 * opened is skipped. Returns 0, -errno, or WALK_INCOMPLETE if paths->is_walk_bounded has stopped it. */
int rule_tree_walk(const PathRuleTree *paths, const char *start, WalkVisitor visit, void *context);
/* Walks from "/". It is faster than rule_tree_walk(), but can skip symbolic links that no rule names. */
int rule_tree_walk_files(const PathRuleTree *paths, WalkVisitor visit, void *context);

/* For a directory below a "**": whether only the rules' literal names can match in it. */
bool walk_needs_no_listing(const PathRuleTree *paths, const PathMatch *match, int directory);
