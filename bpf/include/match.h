/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* How path rules decide. The kernel programs and user/policy both compile this file, so they cannot
 * disagree.
 *
 * Rules form a tree of path components. A path is read from the root down, keeping the set of nodes
 * that are still active, and for each class of deny the weight of the most specific one in force. */
#pragma once

#include <linux/types.h>

/* Denies differ in what can override them. */
enum deny_class {
    DENY_CREDENTIAL, /* nothing */
    DENY_MANAGED,    /* a managed allowRead */
    DENY_TRUSTED,    /* an allowRead from a trusted scope */
    DENY_PRESET,     /* such an allowRead, or one of the preset's own exceptions */
    DENY_UNTRUSTED,  /* any allowRead in the settings */
    DENY_WRITE,      /* nothing; it leaves reading alone */
    /* Not denies, but inherited like them. */
    GRANT_SOCKET, /* a host's socket here can be reached */
    GRANT_WRITE,
    DENY_CLASSES,
};

#define DENIES_READ ((1U << DENY_WRITE) - 1)
#define DENIES_WRITE ((1U << GRANT_SOCKET) - 1)

#define MATCH_MAX_ACTIVE 32
#define MATCH_NAME_SIZE 256
#define MATCH_OVERFLOW (~0U) /* the weight of the deny for more than MATCH_MAX_ACTIVE nodes */

/* What lies below a node. Only the kernel's copy of the tree has more than DESCENDANT_ANY. */
enum {
    DESCENDANT_ANY = 1,
    DESCENDANT_DENY = 2,
    DESCENDANT_ALLOW = 4,
    DESCENDANT_RESERVED = 8, /* a name at which a session must not be able to put a file of its own */
};

/* A node whose children the next component is tried against. */
struct match_cursor {
    __u32 node;
    __u16 globs;           /* how many of its children are wildcards */
    __u8 descendant_flags; /* DESCENDANT_* */
    __u8 repeats;          /* it is a "**", which stays active at every depth */
};

struct match_node {
    struct match_cursor self, any_depth; /* any_depth is its "**" child */
    __u32 weight;                        /* how specific the path to it is; never 0 */
    __u8 denies, overridden_classes;     /* a bit for each deny_class */
};

struct match_state {
    __u32 denied[DENY_CLASSES], overridden[DENY_CLASSES];
    __u32 denied_by[DENY_CLASSES];
    __u32 has_overrides; /* something in `overridden` is set */
    __u32 count;
    struct match_cursor active[MATCH_MAX_ACTIVE];
};

static inline int match_is_active(const struct match_state *state, __u32 node)
{
    for (__u32 i = 0; i < MATCH_MAX_ACTIVE && i < state->count; i++)
        if (state->active[i].node == node)
            return 1;
    return 0;
}

static inline void match_keep(struct match_state *state, const struct match_cursor *cursor)
{
    if (!cursor->descendant_flags)
        return;
    if (match_is_active(state, cursor->node))
        return;
    if (state->count < MATCH_MAX_ACTIVE)
        state->active[(*(volatile __u32 *)&state->count)++ % MATCH_MAX_ACTIVE] = *cursor;
    else /* fail closed */
        state->denied[DENY_CREDENTIAL] = MATCH_OVERFLOW;
}

/* Applies a node that the current component matched. */
static inline void match_enter(struct match_state *state, const struct match_node *node)
{
    for (__u32 kind = 0; kind < DENY_CLASSES && (node->denies | node->overridden_classes) >> kind; kind++) {
        if ((node->denies >> kind & 1) && node->weight > state->denied[kind]) {
            state->denied[kind] = node->weight;
            state->denied_by[kind] = node->self.node;
        }
        if ((node->overridden_classes >> kind & 1) && node->weight > state->overridden[kind])
            state->overridden[kind] = node->weight;
    }
    state->has_overrides |= node->overridden_classes;
    match_keep(state, &node->self);
    match_keep(state, &node->any_depth);
}

/* Ends a component: an allow overrides the denies, here and above, that are no more specific. */
static inline void match_finish_component(struct match_state *state)
{
    for (__u32 kind = 0; kind < DENY_WRITE && state->has_overrides; kind++) {
        if (state->overridden[kind] >= state->denied[kind])
            state->denied[kind] = 0;
        state->overridden[kind] = 0;
    }
    state->has_overrides = 0;
}

/* A bit for each class of deny in force. */
static inline __u32 match_denies(const struct match_state *state)
{
    __u32 denies = 0;
    for (__u32 kind = 0; kind < GRANT_SOCKET; kind++)
        denies |= (__u32)(state->denied[kind] != 0) << kind;
    return denies;
}

/* A wildcard component is a list of tokens. A set is any GLOB_OR tokens, then GLOB_IN or GLOB_NOT_IN. */
#define GLOB_MAX_TOKENS 128

enum glob_op {
    GLOB_END,
    GLOB_STAR,
    GLOB_OR,
    GLOB_IN,     /* one byte of the set */
    GLOB_NOT_IN, /* one character, of any length, outside the set */
};

struct glob_token {
    __u8 op, low, high, unused;
};

struct glob_run {
    __u32 token, byte;
    __u32 star_token, star_byte; /* where to try again; star_token is 0 before any star */
    __u8 in_set, mid_character, matched;
};

/* Does a constant amount of work, which is what the verifier needs. Returns 1 when run->matched is
 * final. `name` ends with a NUL. */
static inline int glob_step(struct glob_run *run, const struct glob_token *tokens, const __u8 *name)
{
    struct glob_token token = tokens[run->token % GLOB_MAX_TOKENS];
    __u8 byte = name[run->byte % MATCH_NAME_SIZE];
    int continues = (byte & 0xc0) == 0x80;

    if (run->mid_character && continues) {
        run->byte++;
        return 0;
    }
    run->mid_character = 0;
    if (token.op == GLOB_STAR) {
        run->star_token = ++run->token;
        run->star_byte = run->byte;
        return 0;
    }
    if (byte == 0) {
        run->matched = token.op == GLOB_END;
        return 1;
    }

    run->in_set |= byte >= token.low && byte <= token.high;
    run->token++;
    if (token.op == GLOB_OR)
        return 0;
    int accepted = token.op == GLOB_IN ? run->in_set : token.op == GLOB_NOT_IN && !run->in_set;
    run->in_set = 0;
    if (accepted) {
        run->byte++;
        run->mid_character = token.op == GLOB_NOT_IN;
        return 0;
    }
    run->token = run->star_token;
    run->byte = ++run->star_byte;
    return run->star_token == 0;
}
