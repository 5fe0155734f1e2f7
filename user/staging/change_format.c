#include "staging/change_format.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "secrets/rewrite.h"
#include "staging/line_diff.h"
#include "staging/merge.h"
#include "staging/secret_map.h"

static constexpr size_t CONTEXT_LINES = 3;
/* A shell runs a script that has a NUL, so only a large binary file is summarized. */
static constexpr size_t BINARY_SIZE_LIMIT = 16 * KIB;

static bool is_invisible(uint32_t code_point)
{
    /* C1 controls, Unicode's default ignorable code points, and separators other than the space. */
    static const struct {
        uint32_t first, last;
    } RANGES[] = {
        {0x80, 0xa0},     {0xad, 0xad},     {0x34f, 0x34f},     {0x61c, 0x61c},     {0x115f, 0x1160},
        {0x1680, 0x1680}, {0x17b4, 0x17b5}, {0x180b, 0x180f},   {0x2000, 0x200f},   {0x2028, 0x202f},
        {0x205f, 0x206f}, {0x3000, 0x3000}, {0x3164, 0x3164},   {0xfe00, 0xfe0f},   {0xfeff, 0xfeff},
        {0xffa0, 0xffa0}, {0xfff0, 0xfffb}, {0x1bca0, 0x1bca3}, {0x1d173, 0x1d17a}, {0xe0000, 0xe0fff},
    };
    ARRAY_EACH(range, RANGES)
        if (code_point >= range->first && code_point <= range->last)
            return true;
    return false;
}

static uint32_t decode_multibyte(Bytes character)
{
    uint32_t code_point = (uint8_t)character.data[0] & (0x7fU >> character.len);
    for (size_t i = 1; i < character.len; i++)
        code_point = code_point << 6 | ((uint8_t)character.data[i] & 0x3fU);
    return code_point;
}

char *change_format_escape(Bytes text, bool keeps_tabs)
{
    Buffer out = {};
    while (text.len > 0) {
        size_t length = utf8_length(text);
        uint8_t byte = (uint8_t)text.data[0];
        Bytes character = bytes_truncate(text, size_max(length, 1));
        if (length == 0 || byte == 0x7f || (byte < ' ' && !(keeps_tabs && byte == '\t')))
            buffer_format(&out, "\\x%02x", byte);
        else if (length > 1 && is_invisible(decode_multibyte(character)))
            buffer_format(&out, "\\u{%" PRIx32 "}", decode_multibyte(character));
        else
            buffer_add(&out, character);
        text = bytes_skip(text, character.len);
    }
    return buffer_take(&out);
}

static void add_lines(char marker, const Lines *lines, size_t start, size_t end, Strings *into)
{
    for (size_t i = start; i < end; i++) {
        Bytes line = lines->items[i];
        bool has_line_feed = bytes_has_suffix_nocase(line, "\n");
        AUTO(free)
        char *escaped =
            change_format_escape(bytes_truncate(line, line.len - has_line_feed), /* keeps_tabs= */ true);
        strings_append_owned(into, xasprintf("%c%s", marker, escaped));
        if (!has_line_feed)
            strings_append_owned(into, xstrdup("\\ No newline at end of file"));
    }
}

/* Formats the hunks from `first` to `last` under one header. */
static void add_hunk_group(const LineDiff *diff, const Hunk *first, const Hunk *last, Strings *into)
{
    size_t before = size_min(first->old_start, CONTEXT_LINES);
    size_t after = size_min(diff->old_lines.len - last->old_end, CONTEXT_LINES);
    size_t old_start = first->old_start - before, old_count = last->old_end + after - old_start;
    size_t new_start = first->new_start - before, new_count = last->new_end + after - new_start;
    strings_append_owned(into, xasprintf("@@ -%zu,%zu +%zu,%zu @@", old_start + (old_count > 0), old_count,
                                         new_start + (new_count > 0), new_count));
    size_t position = old_start;
    for (const Hunk *hunk = first; hunk <= last; position = hunk++->old_end) {
        add_lines(' ', &diff->old_lines, position, hunk->old_start, into);
        add_lines('-', &diff->old_lines, hunk->old_start, hunk->old_end, into);
        add_lines('+', &diff->new_lines, hunk->new_start, hunk->new_end, into);
    }
    add_lines(' ', &diff->old_lines, position, position + after, into);
}

static void add_hunks(Bytes old_text, Bytes new_text, Strings *into)
{
    AUTO(line_diff_clear) LineDiff diff = {};
    line_diff_compute(old_text, new_text, &diff);
    const Hunk *hunks = diff.hunks.items;
    for (size_t first = 0, last = 0; first < diff.hunks.len; first = ++last) {
        while (last + 1 < diff.hunks.len &&
               hunks[last + 1].old_start - hunks[last].old_end <= 2 * CONTEXT_LINES)
            last++;
        add_hunk_group(&diff, &hunks[first], &hunks[last], into);
    }
}

static bool is_large_binary(const TreeFile *file)
{
    return file->content.len > BINARY_SIZE_LIMIT && memchr(file->content.data, '\0', file->content.len);
}

static Bytes get_shown_text(const TreeFile *file)
{
    return S_ISREG(file->mode) && !is_large_binary(file) ? buffer_bytes(&file->content)
                                                         : bytes_from_string("");
}

static void add_description(const char *age, const TreeFile *file, Strings *into)
{
    unsigned permissions = file->mode & ACCESSPERMS;
    if (S_ISLNK(file->mode)) {
        AUTO(free) char *target = change_format_escape(buffer_bytes(&file->content), /* keeps_tabs= */ false);
        strings_append_owned(into, xasprintf("%s symbolic link to %s", age, target));
    } else if (is_large_binary(file)) {
        strings_append_owned(into, xasprintf("%s binary file of %zu bytes, which is not shown, mode %03o",
                                             age, file->content.len, permissions));
    } else if (file->mode != 0) {
        strings_append_owned(into, xasprintf("%s %s, mode %03o", age,
                                             S_ISDIR(file->mode) ? "directory" : "file", permissions));
    }
}

/* Conceals only a single word, which cannot hide a command, a path or a host from the reviewer. */
static int conceal_new_secret(void *, const ConfigField *, Bytes secret, const char **ret_replacement)
{
    for (size_t i = 0; i < secret.len; i++)
        if (!isalnum((unsigned char)secret.data[i]) && !strchr("_+=-", secret.data[i]))
            return REWRITE_KEEP;
    *ret_replacement = "<new secret>";
    return REWRITE_REPLACE;
}

static void conceal_new_secrets(Buffer *dotenv_text)
{
    AUTO(diagnostics_clear) Diagnostics diagnostics = {};
    AUTO(buffer_clear) Buffer result = {.sensitive = true};
    RewriteOptions options = {.scan = {.format = FORMAT_DOTENV, .level = SCAN_DETECTED},
                              .decide = conceal_new_secret};
    if (rewrite_secrets(&options, "", buffer_bytes(dotenv_text), &diagnostics, &result) >= 0)
        result = EXCHANGE(*dotenv_text, result);
}

void change_format_diff(const char *path, const TreeFile *base, const TreeFile *copy, const TreeFile *host,
                        Strings *into)
{
    if (base->mode != copy->mode || !S_ISREG(copy->mode) || is_large_binary(base) || is_large_binary(copy)) {
        add_description("old", base, into);
        add_description("new", copy, into);
    }
    FileFormat format = merge_detect_format(path);
    AUTO(secret_map_clear) SecretMap secrets = {};
    /* A hook has no extension. */
    secret_map_build(format == FORMAT_UNKNOWN ? FORMAT_SHELL : format, get_shown_text(base),
                     get_shown_text(host), &secrets);
    AUTO(buffer_clear) Buffer old_text = {.sensitive = true};
    AUTO(buffer_clear) Buffer new_text = {.sensitive = true};
    secret_map_conceal(&secrets, get_shown_text(base), &old_text);
    secret_map_conceal(&secrets, get_shown_text(copy), &new_text);
    if (format == FORMAT_DOTENV)
        conceal_new_secrets(&new_text);
    add_hunks(buffer_bytes(&old_text), buffer_bytes(&new_text), into);
}
