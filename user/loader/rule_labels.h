/* Maps the node numbers in a session's events to rules. A label keeps its number from one policy to
 * the next, so queued events and inode denies keep their meaning. */
#pragma once

#include "base/json.h"
#include "policy/paths/rule_tree.h"

typedef struct {
    char *pattern, *via;
    char *sources[GRANT_SOCKET];
    unsigned classes; /* its deny_class bits in the newest policy */
} Label;

typedef struct {
    VEC(Label) labels;
    Map by_pattern;
} Labels;

/* Returns the number of a node that has denies, and brings its label up to date. */
uint32_t labels_number(Labels *labels, const PathRuleTree *paths, const PathNode *node);
/* Returns NULL for an unknown number. Flags in it are ignored. */
const Label *labels_get(const Labels *labels, uint32_t number);
/* Returns the label of the plain path `path`, or NULL. */
const Label *labels_find(const Labels *labels, const char *path);

cJSON *labels_to_json(const Labels *labels);
void labels_from_json(const cJSON *list, Labels *into);
void labels_clear(Labels *labels);
#define labels_clear_auto labels_clear
