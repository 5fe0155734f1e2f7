/* Compiles a tree of path rules into the entries of a policy map, and of the Bloom filter. */
#pragma once

#include "bpf/include/layout.h"
#include "loader/rule_labels.h"

typedef struct {
    struct match_node match; /* with the kernel's numbers */
    uint8_t anchors;         /* FILTER_* bits that the node's name has been given */
} CompiledNode;

typedef struct {
    const PathRuleTree *paths;
    struct global_state *shared;
    CompiledNode *nodes; /* one for each of the tree's */
    uint32_t mode;
    VEC(struct rule_key) keys;
    VEC(union rule_value) values;
} Compiled;

/* Updates `labels`. *ret borrows `paths` and `shared`. `flags` are SESSION_* bits. */
void compile_tree(const PathRuleTree *paths, uint16_t flags, Labels *labels, struct global_state *shared,
                  Compiled *ret);
/* An entry replaces an earlier one with the same key. */
void compiled_add(Compiled *compiled, struct rule_key key, struct match_node node);
void compiled_clear(Compiled *compiled);
#define compiled_clear_auto compiled_clear

/* `kinds` are FILTER_* bits. */
void filter_add(struct global_state *shared, uint64_t key, unsigned kinds);
/* Returns the FILTER_* bits for a set of deny_class bits. */
unsigned filter_kinds(unsigned denies);
