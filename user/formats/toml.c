/* TOML 1.1. Only strings are reported. */
#include "formats/parser.h"

#define BARE_KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

static void skip_space(Parser *parser)
{
    while (parser_skip(parser, " \t\r\n"), parser_is_at(parser, "#"))
        parser_emit_comment(parser);
}

/* Appends a string of any of the four kinds. */
static int read_string(Parser *parser, Buffer *into)
{
    bool is_literal = *parser->at == '\'';
    const char *triple = is_literal ? "'''" : "\"\"\"", *single = triple + 2;
    bool is_multiline = parser_accept(parser, triple);
    if (!is_multiline)
        parser->at++;
    else if (!parser_accept(parser, "\r\n"))
        parser_accept(parser, "\n");

    while (parser->at < parser->end && (is_multiline || *parser->at != '\n')) {
        /* Up to two more quotes before the closing three belong to the string. */
        if (!(is_multiline && parser_peek(parser, 3) == *single) &&
            parser_accept(parser, is_multiline ? triple : single))
            return 0;
        if (is_literal || !parser_accept(parser, "\\"))
            buffer_add_byte(into, *parser->at++);
        else if (!is_multiline || parser_skip(parser, " \t\r\n").len == 0)
            TRY(parser_read_escape(parser, into));
    }
    return parser_fail(parser, "a string is not closed");
}

/* Leaves the last part of a dotted key in parser->key, and adds the others to the section. */
static int read_key(Parser *parser)
{
    for (;;) {
        buffer_truncate(&parser->key, 0);
        parser_skip(parser, " \t");
        if (parser_is_at(parser, "\"'"))
            TRY(read_string(parser, &parser->key));
        else if (parser_is_at(parser, BARE_KEY_CHARACTERS))
            buffer_add(&parser->key, parser_skip(parser, BARE_KEY_CHARACTERS));
        else
            return parser_fail(parser, "expected a key");
        parser_skip(parser, " \t");
        if (!parser_accept(parser, "."))
            return 0;
        parser_enter_key(parser);
    }
}

static int read_value(Parser *parser);

static int read_pair(Parser *parser)
{
    size_t outer_length = parser->section.len;
    TRY(read_key(parser));
    if (!parser_accept(parser, "="))
        return parser_fail(parser, "expected \"=\"");
    parser_skip(parser, " \t");
    TRY(read_value(parser));
    buffer_truncate(&parser->section, outer_length);
    return 0;
}

static int read_item(Parser *parser, bool is_list)
{
    const char *closer = is_list ? "]" : "}";
    skip_space(parser);
    if (parser_accept(parser, closer))
        return 0;
    if (is_list)
        TRY(read_value(parser));
    else
        TRY(read_pair(parser));
    skip_space(parser);
    if (!parser_accept(parser, ",") && !parser_is_at(parser, closer))
        return parser_fail(parser, "expected \",\" or a closing bracket");
    return 1;
}

static int read_value(Parser *parser)
{
    const char *start = parser->at;
    buffer_truncate(&parser->value, 0);
    if (parser_accept(parser, "{") || parser_accept(parser, "["))
        return parser_read_container(parser, /* is_list= */ *start == '[', read_item);
    if (parser_is_at(parser, "\"'")) {
        TRY(read_string(parser, &parser->value));
        parser_emit(parser, parser_get_range(parser, start), (Bytes){});
        return 0;
    }
    bool is_word = parser_accept(parser, "true") || parser_accept(parser, "false") ||
                   parser_accept(parser, "inf") || parser_accept(parser, "nan");
    if (!is_word && !parser_is_at(parser, "0123456789+-"))
        return parser_fail(parser, "expected a value");
    parser_skip(parser, is_word ? "" : "0123456789abcdefABCDEFinoxTtZz_:.+- "); /* a number or a date */
    return 0;
}

static int read_header(Parser *parser)
{
    bool is_array = parser_accept(parser, "[");
    buffer_truncate(&parser->section, 0);
    TRY(read_key(parser));
    parser_enter_key(parser);
    return parser_accept(parser, is_array ? "]]" : "]") ? 0 : parser_fail(parser, "expected \"]\"");
}

int parse_toml(Parser *parser)
{
    while (skip_space(parser), parser->at < parser->end) {
        if (parser_accept(parser, "["))
            TRY(read_header(parser));
        else
            TRY(read_pair(parser));
        parser_skip(parser, " \t\r");
        if (parser->at < parser->end && !parser_is_at(parser, "#\n"))
            return parser_fail(parser, "expected the end of the line");
    }
    return 0;
}
