#include "staging/line_diff.h"

static constexpr size_t LINE_LIMIT = 200000;
static constexpr int EDIT_LIMIT = 1500;

static void split_lines(Bytes text, Lines *into)
{
    while (text.len > 0) {
        const char *end = into->len < LINE_LIMIT ? memchr(text.data, '\n', text.len) : nullptr;
        size_t length = end ? (size_t)(end + 1 - text.data) : text.len;
        VEC_PUSH(into, bytes_truncate(text, length));
        text = bytes_skip(text, length);
    }
}

void line_diff_clear(LineDiff *diff)
{
    free(diff->old_lines.items);
    free(diff->new_lines.items);
    free(diff->hunks.items);
    *diff = (LineDiff){};
}

/* Myers's search keeps one row for each number of edits. A row holds, for each diagonal (old index minus new
 * index) in steps of 2, the largest old index that those edits reach. */
static int *get_reach(int *rows, int edit_count, int diagonal)
{
    return &rows[(edit_count * (edit_count + 1) / 2) + ((diagonal + edit_count) / 2)];
}

static bool is_insertion(int *rows, int edit_count, int diagonal)
{
    return diagonal == -edit_count ||
           (diagonal != edit_count &&
            *get_reach(rows, edit_count - 1, diagonal - 1) < *get_reach(rows, edit_count - 1, diagonal + 1));
}

/* Returns the number of edits that turn the old lines of `range` into its new lines, or -1 above EDIT_LIMIT.
 */
static int search_edits(const LineDiff *diff, Hunk range, int *rows)
{
    int old_count = (int)(range.old_end - range.old_start),
        new_count = (int)(range.new_end - range.new_start);
    const Bytes *old_lines = diff->old_lines.items + range.old_start;
    const Bytes *new_lines = diff->new_lines.items + range.new_start;
    for (int edit_count = 0; edit_count <= EDIT_LIMIT; edit_count++) {
        for (int diagonal = -edit_count; diagonal <= edit_count; diagonal += 2) {
            int index = 0;
            if (edit_count > 0 && is_insertion(rows, edit_count, diagonal))
                index = *get_reach(rows, edit_count - 1, diagonal + 1);
            else if (edit_count > 0)
                index = *get_reach(rows, edit_count - 1, diagonal - 1) + 1;
            while (index < old_count && index - diagonal < new_count &&
                   bytes_equal(old_lines[index], new_lines[index - diagonal]))
                index++;
            *get_reach(rows, edit_count, diagonal) = index;
            if (index == old_count && index - diagonal == new_count)
                return edit_count;
        }
    }
    return -1;
}

static void add_hunks(LineDiff *diff, Hunk range, int *rows, int edit_count)
{
    AUTO(vec_free) VEC(Hunk) edits = {};
    int diagonal = (int)(range.old_end - range.old_start) - (int)(range.new_end - range.new_start);
    for (; edit_count > 0; edit_count--) {
        bool inserts = is_insertion(rows, edit_count, diagonal);
        diagonal += inserts ? 1 : -1;
        int index = *get_reach(rows, edit_count - 1, diagonal);
        size_t old_index = range.old_start + (size_t)index,
               new_index = range.new_start + (size_t)(index - diagonal);
        VEC_PUSH(&edits, (Hunk){.old_start = old_index,
                                .old_end = old_index + !inserts,
                                .new_start = new_index,
                                .new_end = new_index + inserts});
    }
    Hunk *last = nullptr;
    while (edits.len > 0) {
        Hunk edit = edits.items[--edits.len];
        if (!last || last->old_end != edit.old_start)
            last = VEC_PUSH(&diff->hunks, edit);
        last->old_end = edit.old_end;
        last->new_end = edit.new_end;
    }
}

void line_diff_compute(Bytes old_text, Bytes new_text, LineDiff *ret)
{
    *ret = (LineDiff){};
    split_lines(old_text, &ret->old_lines);
    split_lines(new_text, &ret->new_lines);
    const Bytes *old_lines = ret->old_lines.items, *new_lines = ret->new_lines.items;
    Hunk range = {.old_end = ret->old_lines.len, .new_end = ret->new_lines.len};
    while (range.old_start < range.old_end && range.new_start < range.new_end &&
           bytes_equal(old_lines[range.old_start], new_lines[range.new_start]))
        range.new_start = ++range.old_start;
    while (range.old_start < range.old_end && range.new_start < range.new_end &&
           bytes_equal(old_lines[range.old_end - 1], new_lines[range.new_end - 1])) {
        range.old_end--;
        range.new_end--;
    }
    size_t old_count = range.old_end - range.old_start, new_count = range.new_end - range.new_start;
    if (old_count > 0 && new_count > 0) {
        size_t row_count = size_min(old_count + new_count, EDIT_LIMIT) + 1;
        AUTO(free) int *rows = check_alloc(calloc(row_count * (row_count + 1) / 2, sizeof(int)));
        add_hunks(ret, range, rows, search_edits(ret, range, rows));
    }
    if (ret->hunks.len == 0 && old_count + new_count > 0)
        VEC_PUSH(&ret->hunks, range);
}

static Bytes join_lines(const Lines *lines, size_t start, size_t end)
{
    if (start == end || !lines->items)
        return bytes_from_string("");
    Bytes first = lines->items[start], last = lines->items[end - 1];
    return (Bytes){first.data, (size_t)(last.data + last.len - first.data)};
}

static void add_lines(Buffer *out, Bytes lines)
{
    if (lines.len > 0 && out->len > 0 && out->data[out->len - 1] != '\n')
        buffer_add_byte(out, '\n');
    buffer_add(out, lines);
}

typedef struct {
    LineDiff diff;
    size_t hunk_index;
} MergeSide;

/* Past the last hunk, returns one that sorts after all others. */
static Hunk get_next_hunk(const MergeSide *side)
{
    if (side->hunk_index == side->diff.hunks.len)
        return (Hunk){.old_start = SIZE_MAX, .old_end = SIZE_MAX};
    return side->diff.hunks.items[side->hunk_index];
}

static size_t merge_sides(MergeSide *first, MergeSide *second, bool joins_insertions, Buffer *out)
{
    const Lines *base = &first->diff.old_lines;
    for (size_t position = 0;;) {
        Hunk a = get_next_hunk(first), b = get_next_hunk(second);
        bool takes_first =
            a.old_start < b.old_start || (a.old_start == b.old_start && a.old_end <= b.old_end);
        Hunk hunk = takes_first ? a : b;
        if (hunk.old_start < position)
            return hunk.old_start + 1;
        add_lines(out, join_lines(base, position, size_min(hunk.old_start, base->len)));
        if (hunk.old_start == SIZE_MAX)
            return 0;
        MergeSide *side = takes_first ? first : second;
        Bytes lines = join_lines(&side->diff.new_lines, hunk.new_start, hunk.new_end);
        if (a.old_start == b.old_start && a.old_end == b.old_end) {
            if (bytes_equal(lines, join_lines(&second->diff.new_lines, b.new_start, b.new_end)))
                second->hunk_index++;
            else if (!joins_insertions)
                return hunk.old_start + 1;
        }
        add_lines(out, lines);
        side->hunk_index++;
        position = hunk.old_end;
    }
}

size_t line_merge(Bytes base, Bytes first, Bytes second, bool joins_insertions, Buffer *out)
{
    MergeSide first_side = {}, second_side = {};
    line_diff_compute(base, first, &first_side.diff);
    line_diff_compute(base, second, &second_side.diff);
    size_t conflict_line = merge_sides(&first_side, &second_side, joins_insertions, out);
    line_diff_clear(&first_side.diff);
    line_diff_clear(&second_side.diff);
    return conflict_line;
}
