#include "secrets/pattern_set.h"

#include <ctype.h>

#define MAX_WINDOW 64

static inline uint32_t filter_index(const PatternSet *set, const char *data)
{
    uint32_t piece = 0;
    if (set->piece == sizeof(piece))
        memcpy(&piece, data, sizeof(piece));
    else
        piece = (uint8_t)data[0];
    return piece * 0x9e3779b1U >> (32 - set->filter_log);
}

static inline bool filter_has(const PatternSet *set, const char *data)
{
    uint32_t index = filter_index(set, data);
    return set->filter[index / 8] >> index % 8 & 1;
}

static void filter_add(PatternSet *set, const Pattern *pattern)
{
    for (size_t offset = 0; offset < set->stride; offset++) {
        uint32_t index = filter_index(set, pattern->text.data + offset);
        set->filter[index / 8] |= (uint8_t)(1U << index % 8);
    }
}

static void filter_rebuild(PatternSet *set, LockedArena *locked, unsigned log)
{
    size_t size = ((size_t)1 << log) / 8;
    locked_free(locked, set->filter, ((size_t)1 << set->filter_log) / 8);
    set->filter = locked_allocate(locked, size);
    set->filter_log = log;
    set->piece = set->shortest >= sizeof(uint32_t) ? sizeof(uint32_t) : 1;
    set->stride = size_min(set->shortest, MAX_WINDOW) - set->piece + 1;
    VEC_EACH(pattern, &set->patterns)
        filter_add(set, pattern);
}

static const Pattern *find_longest_prefix(const PatternSet *set, bool skips_key_ids, Bytes text)
{
    const Pattern *longest = NULL;
    for (uint32_t i = set->first[(uint8_t)text.data[0]]; i; i = set->patterns.items[i - 1].next) {
        const Pattern *pattern = &set->patterns.items[i - 1];
        if (bytes_has_prefix(text, pattern->text) && (!longest || pattern->text.len >= longest->text.len) &&
            !(skips_key_ids && pattern->secret->is_key_id && !pattern->secret->only_signs))
            longest = pattern;
    }
    return longest;
}

/* Links the pattern at `index` into its chain, and updates the bounds. Index 0 resets the bounds. */
static void link_pattern(PatternSet *set, size_t index)
{
    Pattern *pattern = &set->patterns.items[index];
    pattern->next = EXCHANGE(set->first[(uint8_t)pattern->text.data[0]], (uint32_t)index + 1);
    if (index == 0) {
        set->shortest = set->fewest_compared = SIZE_MAX;
        set->longest = 0;
    }
    set->shortest = size_min(set->shortest, pattern->text.len);
    set->longest = size_max(set->longest, pattern->text.len);
    set->fewest_compared = size_min(set->fewest_compared, pattern->compared);
}

bool pattern_set_add(PatternSet *set, LockedArena *locked, Pattern pattern)
{
    pattern.version = pattern.secret->version;
    for (uint32_t i = set->first[(uint8_t)pattern.text.data[0]]; i; i = set->patterns.items[i - 1].next) {
        Pattern *known = &set->patterns.items[i - 1];
        if (known->secret == pattern.secret && bytes_equal(known->text, pattern.text)) {
            known->version = pattern.version;
            return false;
        }
    }
    pattern.text = locked_copy(locked, pattern.text);
    if (pattern.replacement.data)
        pattern.replacement = locked_copy(locked, pattern.replacement);
    bool shorter = set->patterns.len == 0 || pattern.text.len < set->shortest;
    VEC_PUSH(&set->patterns, pattern);
    link_pattern(set, set->patterns.len - 1);

    unsigned log = 15;
    while (log < 21 && (size_t)1 << log < set->patterns.len * 2048)
        log += 2;
    if (shorter || log > set->filter_log)
        filter_rebuild(set, locked, log > set->filter_log ? log : set->filter_log);
    else
        filter_add(set, &pattern);
    return true;
}

void pattern_set_expire(PatternSet *set, LockedArena *locked, const Secret *secret, uint64_t oldest_version)
{
    size_t kept_count = 0;
    VEC_EACH(pattern, &set->patterns) {
        if (pattern->secret == secret && pattern->version < oldest_version) {
            locked_free_copy(locked, pattern->text);
            locked_free_copy(locked, pattern->replacement);
        } else {
            set->patterns.items[kept_count++] = *pattern;
        }
    }
    if (kept_count == set->patterns.len)
        return;
    set->patterns.len = kept_count;
    memset(set->first, 0, sizeof(set->first));
    for (size_t index = 0; index < kept_count; index++)
        link_pattern(set, index);
    filter_rebuild(set, locked, set->filter_log);
}

const Pattern *pattern_set_find(const PatternSet *set, Bytes text, bool skips_key_ids, size_t *ret_offset)
{
    if (set->patterns.len == 0)
        return NULL;
    for (size_t probe = set->stride - 1; probe + set->piece <= text.len; probe += set->stride) {
        if (!filter_has(set, text.data + probe))
            continue;
        for (size_t start = probe + 1 - set->stride; start <= probe; start++) {
            if (!filter_has(set, text.data + start))
                continue;
            const Pattern *pattern = find_longest_prefix(set, skips_key_ids, bytes_skip(text, start));
            if (pattern) {
                *ret_offset = start;
                return pattern;
            }
        }
    }
    return NULL;
}

static bool is_partial_match(const Pattern *pattern, Bytes end)
{
    size_t compared = size_min(end.len, pattern->compared);
    if (end.len >= pattern->text.len || memcmp(end.data, pattern->text.data, compared) != 0)
        return false;
    for (size_t i = compared; i < end.len; i++)
        if (!isalnum((unsigned char)end.data[i]) &&
            !memchr(pattern->text.data, end.data[i], pattern->text.len))
            return false;
    return true;
}

PartialMatch pattern_set_find_partial(const PatternSet *set, Bytes text)
{
    size_t longest = 0, unsettled = 0;
    bool filtered = set->fewest_compared >= set->piece;
    for (size_t length = size_min(text.len, set->longest); length > unsettled; length--) {
        Bytes end = bytes_skip(text, text.len - length);
        if (filtered && length >= set->piece && !filter_has(set, end.data))
            continue;
        for (uint32_t i = set->first[(uint8_t)end.data[0]]; i; i = set->patterns.items[i - 1].next) {
            const Pattern *pattern = &set->patterns.items[i - 1];
            if (is_partial_match(pattern, end)) {
                longest = size_max(longest, length);
                unsettled = size_max(unsettled, length - size_min(length, pattern->shared));
            }
        }
    }
    return (PartialMatch){longest, longest - unsettled};
}
