/* Finds any of many strings, at a cost that does not grow with their number. Private to secrets/. */
#pragma once

#include "secrets/locked_memory.h"
#include "secrets/secret.h"

typedef struct {
    Bytes text, replacement;
    const Secret *secret;
    uint32_t next; /* 1 + the next pattern with the same first byte, or 0 */
    /* Of its first bytes: how many the replacement shares, and how many a partial match compares. */
    uint32_t shared, compared;
    uint64_t version; /* the secret's version when this pattern was last added; set by pattern_set_add() */
} Pattern;

typedef struct {
    VEC(Pattern) patterns;
    size_t shortest, longest, fewest_compared;
    uint32_t first[256]; /* 1 + a pattern that starts with the byte, or 0 */
    /* A bit for each short piece of a pattern's start. Only one position in `stride` is tested. */
    uint8_t *filter;
    unsigned filter_log;
    size_t piece, stride;
} PatternSet;

/* Copies pattern.text, which must not be empty, and pattern.replacement into `locked`. If pattern.secret
 * already has this text, only updates its version and returns false. */
bool pattern_set_add(PatternSet *set, LockedArena *locked, Pattern pattern);

/* Removes and wipes the patterns of `secret` whose version is below `oldest_version`. */
void pattern_set_expire(PatternSet *set, LockedArena *locked, const Secret *secret, uint64_t oldest_version);

/* Returns the longest pattern at the first offset in `text` that has one, or NULL. Of equal patterns, the
 * oldest wins. With `skips_key_ids`, the patterns of AWS access key IDs are ignored. */
const Pattern *pattern_set_find(const PatternSet *set, Bytes text, bool skips_key_ids, size_t *ret_offset);

/* The end of a text that could still become a pattern. */
typedef struct {
    size_t length;
    size_t settled; /* how many of these bytes are the same in the replacement */
} PartialMatch;

/* Past a pattern's `compared` bytes, this goes by its alphabet alone. Otherwise a session that has a host
 * stream its guesses back could learn a secret byte by byte, from which of them are held up. */
PartialMatch pattern_set_find_partial(const PatternSet *set, Bytes text);
