/* JSON, as far as editors and agents extend it: with comments and trailing commas. */
#include "formats/parser.h"

static int skip_space(Parser *parser)
{
    while (parser_skip(parser, " \t\r\n"), parser_peek(parser, 0) == '/') {
        if (parser_peek(parser, 1) == '/') {
            parser_emit_comment(parser);
            continue;
        }
        if (!parser_accept(parser, "/*"))
            return parser_fail(parser, "unexpected \"/\"");
        const char *start = parser->at, *end = memmem(start, (size_t)(parser->end - start), "*/", 2);
        if (!end)
            return parser_fail(parser, "a comment is not closed");
        parser_emit_text(parser, (Bytes){start, (size_t)(end - start)});
        parser->at = end + 2;
    }
    return 0;
}

static int read_string(Parser *parser, Buffer *into)
{
    buffer_truncate(into, 0);
    if (!parser_accept(parser, "\""))
        return parser_fail(parser, "expected a string");
    while (buffer_add(into, parser_skip_until(parser, "\"\\\n")), parser_accept(parser, "\\"))
        TRY(parser_read_escape(parser, into));
    return parser_accept(parser, "\"") ? 0 : parser_fail(parser, "a string is not closed");
}

static int read_value(Parser *parser);

static int read_item(Parser *parser, bool is_list)
{
    const char *closer = is_list ? "]" : "}";
    TRY(skip_space(parser));
    if (parser_accept(parser, closer))
        return 0;
    if (!is_list) {
        TRY(read_string(parser, &parser->key));
        TRY(skip_space(parser));
        if (!parser_accept(parser, ":"))
            return parser_fail(parser, "expected \":\"");
        TRY(skip_space(parser));
    }
    TRY(read_value(parser));
    TRY(skip_space(parser));
    if (!parser_accept(parser, ",") && !parser_is_at(parser, closer))
        return parser_fail(parser, "expected \",\" or a closing bracket");
    return 1;
}

static int read_value(Parser *parser)
{
    const char *start = parser->at;
    if (parser_accept(parser, "{") || parser_accept(parser, "["))
        return parser_read_container(parser, /* is_list= */ *start == '[', read_item);
    if (parser_accept(parser, "true") || parser_accept(parser, "false") || parser_accept(parser, "null") ||
        parser_skip(parser, "0123456789+-.eE").len > 0)
        return 0;
    TRY(read_string(parser, &parser->value));
    parser_emit(parser, parser_get_range(parser, start), (Bytes){});
    return 0;
}

int parse_json(Parser *parser)
{
    TRY(skip_space(parser));
    if (parser->at < parser->end)
        TRY(read_value(parser));
    TRY(skip_space(parser));
    return parser->at < parser->end ? parser_fail(parser, "text after the end") : 0;
}
