/* .netrc, with curl's quoted values. The section is the machine's name. */
#include "formats/parser.h"

#define SPACE " \t\r\n"

static const char *const KEYWORDS[] = {"machine", "login", "user", "password", "account", "port", "protocol"};

static int read_token(Parser *parser, Buffer *into)
{
    buffer_truncate(into, 0);
    if (!parser_accept(parser, "\"")) {
        buffer_add(into, parser_skip_until(parser, SPACE));
        return into->len > 0 ? 0 : parser_fail(parser, "a keyword lacks its value");
    }
    while (buffer_add(into, parser_skip_until(parser, "\"\\")), parser_accept(parser, "\\"))
        if (parser_is_at(parser, "nrt"))
            TRY(parser_read_escape(parser, into));
        else if (parser->at < parser->end)
            buffer_add_byte(into, *parser->at++);
    return parser_accept(parser, "\"") ? 0 : parser_fail(parser, "a value lacks its closing quote");
}

/* A macro ends at an empty line. */
static void read_macro(Parser *parser)
{
    do
        parser_emit_comment(parser);
    while (parser_accept(parser, "\n") && !parser_is_at(parser, "\r\n"));
}

int parse_netrc(Parser *parser)
{
    while (parser_skip(parser, SPACE), parser->at < parser->end) {
        if (parser_is_at(parser, "#")) {
            parser_emit_comment(parser);
            continue;
        }
        const char *start = parser->at;
        TRY(read_token(parser, &parser->key));
        Bytes keyword = buffer_bytes(&parser->key);
        if (bytes_equal_nocase(keyword, "default")) {
            buffer_truncate(&parser->section, 0);
            continue;
        }
        if (bytes_equal_nocase(keyword, "macdef")) {
            read_macro(parser);
            continue;
        }
        bool is_known = false;
        ARRAY_EACH(known, KEYWORDS)
            is_known |= bytes_equal_nocase(keyword, *known);
        if (!is_known)
            return parser_fail(parser, "unknown keyword");

        parser_skip(parser, SPACE);
        const char *value_start = parser->at;
        TRY(read_token(parser, bytes_equal_nocase(keyword, "machine") ? &parser->section : &parser->value));
        if (!bytes_equal_nocase(keyword, "machine"))
            parser_emit(parser, parser_get_range(parser, value_start), parser_get_range(parser, start));
    }
    return 0;
}
