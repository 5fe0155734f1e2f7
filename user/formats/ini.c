/* INI, in the dialects of npm, Yarn 1, pip, MySQL and the AWS tools. */
#include "formats/parser.h"

static size_t get_indentation(const Parser *parser, const char *line)
{
    Parser probe = {.at = line, .end = parser->end};
    return parser_skip(&probe, " \t").len;
}

/* npm's keys can hold colons, as in "//host/:_authToken", so a colon separates only where no "=" can. */
static Bytes read_key(Parser *parser)
{
    const char *start = parser->at;
    if (parser_accept(parser, "\"")) {
        Bytes key = parser_skip_until(parser, "\"\n");
        parser_accept(parser, "\"");
        return key;
    }
    Bytes key = parser_skip_until(parser, "= \t\r\n");
    parser_skip(parser, " \t");
    const char *colon = memchr(key.data, ':', key.len);
    if (colon && !strchr("/@", *start) && !(parser_is_at(parser, "=") && colon[1] == '_')) {
        parser->at = colon;
        return parser_get_range(parser, start);
    }
    /* Python allows spaces in a key. */
    Parser probe = {.at = parser->at, .end = parser->end};
    parser_skip_until(&probe, "=\"':\n");
    if (!parser_is_at(&probe, "=") || strchr("/@_", *start))
        return key;
    parser->at = probe.at;
    return bytes_trim(parser_get_range(parser, start));
}

/* A value continues on the lines that are indented further than its key, unless they assign a key. */
static void skip_continuation_lines(Parser *parser, size_t key_indentation)
{
    while (parser_is_at(parser, "\n") && get_indentation(parser, parser->at + 1) > key_indentation) {
        Parser line = {.at = parser->at + 1, .end = parser->end};
        parser_skip(&line, " \t");
        const char *start = line.at;
        Bytes first_word = parser_skip_until(&line, "= \t\r\n");
        parser_skip(&line, " \t");
        bool has_equals = parser_skip(&line, "=").len > 0;
        bool assigns = has_equals && line.at < line.end && !parser_is_at(&line, "\r\n") &&
                       !bytes_contain(first_word, bytes_from_string("://"));
        if (first_word.len == 0 || strchr("#;[", *start) || assigns)
            return;
        parser->at = start;
        parser_skip_until(parser, "\n");
    }
}

static void read_entry(Parser *parser, const char *line)
{
    const char *start = parser->at;
    Bytes key = read_key(parser);
    parser_skip(parser, " \t");
    bool has_separator = parser_accept(parser, "=") || parser_accept(parser, ":");
    const char *value_start = parser->at;
    parser_skip_until(parser, "\n");
    if (has_separator)
        skip_continuation_lines(parser, (size_t)(start - line));
    Bytes raw = bytes_trim(parser_get_range(parser, value_start));
    if (!has_separator && raw.len == 0) {
        parser_emit_text(parser, parser_get_range(parser, start));
        return;
    }

    Bytes value = raw;
    const char *closer =
        raw.len > 1 && strchr("\"'", *raw.data) ? memrchr(raw.data + 1, *raw.data, raw.len - 1) : nullptr;
    const char *comment = memmem(raw.data, raw.len, " ;", 2);
    comment = comment ? comment : memmem(raw.data, raw.len, " #", 2);
    if (closer)
        value = (Bytes){raw.data + 1, (size_t)(closer - raw.data - 1)};
    else if (comment && !memchr(raw.data, '\n', raw.len))
        value = bytes_trim((Bytes){raw.data, (size_t)(comment - raw.data)});
    const char *raw_end = closer ? closer + 1 : value.data + value.len, *line_end = parser->at;
    parser_accept(parser, "\n");

    buffer_truncate(&parser->key, 0);
    buffer_add(&parser->key, key);
    buffer_truncate(&parser->value, 0);
    buffer_add(&parser->value, value);
    parser_emit(parser, (Bytes){raw.data, (size_t)(raw_end - raw.data)}, parser_get_range(parser, line));
    if (raw_end < line_end)
        parser_emit_text(parser, (Bytes){raw_end, (size_t)(line_end - raw_end)});
}

int parse_ini(Parser *parser)
{
    while (parser->at < parser->end) {
        const char *line = parser->at;
        parser_skip(parser, " \t\r");
        if (parser->at == parser->end || parser_accept(parser, "\n"))
            continue;
        if (parser_is_at(parser, "#;!")) {
            parser_emit_comment(parser);
        } else if (parser_accept(parser, "[")) {
            buffer_truncate(&parser->section, 0);
            buffer_add(&parser->section, parser_skip_until(parser, "]\n"));
            if (!parser_accept(parser, "]"))
                return parser_fail(parser, "a section header lacks its \"]\"");
            parser_emit_comment(parser);
        } else {
            read_entry(parser, line);
        }
    }
    return 0;
}
