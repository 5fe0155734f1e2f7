/* The syntax of git-config(1). A section is reported as "name" or "name.subsection". */
#include <ctype.h>

#include "formats/parser.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"

static int read_header(Parser *parser)
{
    buffer_truncate(&parser->section, 0);
    buffer_add(&parser->section, parser_skip(parser, NAME_CHARACTERS "."));
    parser_skip(parser, " \t");
    if (parser_accept(parser, "\"")) {
        const char *start = parser->at;
        while (parser_skip_until(parser, "\"\\\n"), parser_accept(parser, "\\"))
            parser->at += parser_peek(parser, 0) != '\0';
        /* [url "https://TOKEN@host/"] is a common place for a secret. */
        parser_emit_text(parser, parser_get_range(parser, start));
        buffer_add_byte(&parser->section, '.');
        buffer_add(&parser->section, parser_get_range(parser, start));
        if (!parser_accept(parser, "\""))
            return parser_fail(parser, "a subsection lacks its closing quote");
    }
    return parser_accept(parser, "]") ? 0 : parser_fail(parser, "a section header lacks its \"]\"");
}

/* Sets *ret_end to the end of the value's last significant byte. */
static int read_value(Parser *parser, const char **ret_end)
{
    bool is_quoted = false;
    size_t significant_length = 0;
    buffer_truncate(&parser->value, 0);
    for (*ret_end = parser->at;
         parser->at < parser->end && !parser_is_at(parser, is_quoted ? "\n" : "\n#;");) {
        char byte = *parser->at++;
        if (byte == '"') {
            is_quoted = !is_quoted;
        } else if (byte != '\\') {
            buffer_add_byte(&parser->value, byte);
            if (!is_quoted && isspace((unsigned char)byte))
                continue;
        } else if (parser_is_at(parser, "ntb\"\\")) {
            TRY(parser_read_escape(parser, &parser->value));
        } else if (parser->at < parser->end && !parser_accept(parser, "\n") &&
                   !parser_accept(parser, "\r\n")) {
            return parser_fail(parser, "unknown escape");
        }
        significant_length = parser->value.len;
        *ret_end = parser->at;
    }
    buffer_truncate(&parser->value, significant_length);
    return is_quoted ? parser_fail(parser, "a value lacks its closing quote") : 0;
}

static int read_entry(Parser *parser)
{
    const char *start = parser->at, *value_end;
    buffer_truncate(&parser->key, 0);
    buffer_add(&parser->key, parser_skip(parser, NAME_CHARACTERS));
    parser_skip(parser, " \t\r");
    if (parser->key.len == 0 ||
        !(parser_accept(parser, "=") || parser->at == parser->end || parser_is_at(parser, "\n#;")))
        return parser_fail(parser, "expected a key and \"=\"");
    parser_skip(parser, " \t");
    const char *value_start = parser->at;
    TRY(read_value(parser, &value_end));
    parser_emit(parser, (Bytes){value_start, (size_t)(value_end - value_start)},
                (Bytes){start, (size_t)(value_end - start)});
    return 0;
}

int parse_git_config(Parser *parser)
{
    while (parser_skip(parser, " \t\r\n"), parser->at < parser->end) {
        if (parser_is_at(parser, "#;"))
            parser_emit_comment(parser);
        else if (parser_accept(parser, "["))
            TRY(read_header(parser));
        else
            TRY(read_entry(parser));
    }
    return 0;
}
