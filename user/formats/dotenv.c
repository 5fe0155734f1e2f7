/* .env files, as the dotenv libraries and Docker Compose read them. */
#include "formats/parser.h"

static int read_quoted_value(Parser *parser)
{
    char quote = *parser->at++;
    while (parser->at < parser->end && *parser->at != quote) {
        if (quote == '"' && *parser->at == '\\' && strchr("nrt\"\\", parser_peek(parser, 1))) {
            parser->at++;
            TRY(parser_read_escape(parser, &parser->value));
        } else {
            buffer_add_byte(&parser->value, *parser->at++);
        }
    }
    if (!parser_accept(parser, (char[]){quote, '\0'}))
        return parser_fail(parser, "a value lacks its closing quote");
    return 0;
}

static int read_assignment(Parser *parser)
{
    if (parser_accept(parser, "export ") || parser_accept(parser, "export\t"))
        parser_skip(parser, " \t");
    buffer_truncate(&parser->key, 0);
    buffer_truncate(&parser->value, 0);
    const char *start = parser->at;
    buffer_add(&parser->key, parser_skip_until(parser, "=: \t\r\n"));
    parser_skip(parser, " \t\r");
    if (parser->at == parser->end || parser_is_at(parser, "\n")) { /* a name alone passes the variable on */
        parser_emit_text(parser, parser_get_range(parser, start));
        return 0;
    }
    if (!parser_accept(parser, "=") && !parser_accept(parser, ":"))
        return parser_fail(parser, "expected NAME=VALUE");
    parser_skip(parser, " \t");

    start = parser->at;
    if (parser_is_at(parser, "\"'`")) {
        TRY(read_quoted_value(parser));
        parser_emit(parser, parser_get_range(parser, start), (Bytes){});
    } else {
        while (parser_skip_until(parser, "#\n"), parser_is_at(parser, "#") && !strchr(" \t", parser->at[-1]))
            parser->at++;
        Bytes raw = bytes_trim(parser_get_range(parser, start));
        buffer_add(&parser->value, raw);
        parser_emit(parser, raw, (Bytes){});
    }
    parser_emit_comment(parser);
    return 0;
}

int parse_dotenv(Parser *parser)
{
    while (parser_skip(parser, " \t\r\n"), parser->at < parser->end) {
        if (parser_is_at(parser, "#"))
            parser_emit_comment(parser);
        else
            TRY(read_assignment(parser));
    }
    return 0;
}
