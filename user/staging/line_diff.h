/* Compares and merges texts by lines. */
#pragma once

#include "base/bytes.h"

/* Each line includes its line feed, which only the last one can lack. */
typedef VEC(Bytes) Lines;

/* The old lines [old_start, old_end) become the new lines [new_start, new_end). */
typedef struct {
    size_t old_start, old_end, new_start, new_end;
} Hunk;

typedef struct {
    Lines old_lines, new_lines;
    VEC(Hunk) hunks; /* in order, with at least one common line between two of them */
} LineDiff;

/* *ret borrows both texts. Texts with very many lines or differences get a correct but coarse result. */
void line_diff_compute(Bytes old_text, Bytes new_text, LineDiff *ret);
void line_diff_clear(LineDiff *diff);
#define line_diff_clear_auto line_diff_clear

/* Appends `base` with the changes of both other texts. Returns 0, or the number of the first line of `base`
 * at which they conflict. Two different insertions at one position conflict unless `joins_insertions`. */
size_t line_merge(Bytes base, Bytes first, Bytes second, bool joins_insertions, Buffer *out);
