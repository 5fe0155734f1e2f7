#include "formats/parser.h"

#include <ctype.h>

static constexpr unsigned MAX_NESTING_DEPTH = 128;

bool parser_accept(Parser *parser, const char *text)
{
    if (!bytes_has_prefix((Bytes){parser->at, (size_t)(parser->end - parser->at)}, bytes_from_string(text)))
        return false;
    parser->at += strlen(text);
    return true;
}

Bytes parser_skip(Parser *parser, const char *characters)
{
    const char *start = parser->at;
    while (parser_is_at(parser, characters))
        parser->at++;
    return parser_get_range(parser, start);
}

Bytes parser_skip_until(Parser *parser, const char *characters)
{
    bool stops[256] = {};
    for (; *characters; characters++)
        stops[(uint8_t)*characters] = true;
    const char *start = parser->at;
    while (parser->at < parser->end && !stops[(uint8_t)*parser->at])
        parser->at++;
    return parser_get_range(parser, start);
}

int parser_fail(Parser *parser, const char *error)
{
    parser->error = error;
    return -EBADMSG;
}

void parser_emit(Parser *parser, Bytes raw, Bytes entry)
{
    ConfigField field = {
        .section = buffer_bytes(&parser->section),
        .key = buffer_bytes(&parser->key),
        .value = buffer_bytes(&parser->value),
        .raw = raw,
        .entry = entry,
    };
    parser->visitor.visit(parser->visitor.context, &field);
}

void parser_emit_text(Parser *parser, Bytes text)
{
    ConfigField field = {.kind = FIELD_TEXT,
                         .section = bytes_from_string(""),
                         .key = bytes_from_string(""),
                         .value = text,
                         .raw = text};
    parser->visitor.visit(parser->visitor.context, &field);
}

void parser_emit_comment(Parser *parser)
{
    parser_emit_text(parser, parser_skip_until(parser, "\n"));
}

size_t parser_enter_key(Parser *parser)
{
    size_t length = parser->section.len;
    if (length > 0)
        buffer_add_byte(&parser->section, '.');
    buffer_add(&parser->section, buffer_bytes(&parser->key));
    return length;
}

static void set_item_key(Parser *parser, Bytes list_key)
{
    Bytes previous = buffer_bytes(&parser->value);
    bool is_option = bytes_has_prefix_nocase(previous, "-") && !memchr(previous.data, '=', previous.len);
    buffer_truncate(&parser->key, 0);
    buffer_add(&parser->key, is_option ? previous : list_key);
    buffer_truncate(&parser->value, 0);
}

int parser_read_container(Parser *parser, bool is_list, int (*read_item)(Parser *parser, bool is_list))
{
    if (++parser->depth > MAX_NESTING_DEPTH)
        return parser_fail(parser, "nested too deeply");
    size_t outer_length = parser_enter_key(parser), key_length = parser->key.len;
    buffer_truncate(&parser->value, 0);
    for (int r = 1; r > 0;) {
        if (is_list)
            set_item_key(parser,
                         bytes_skip(buffer_bytes(&parser->section), parser->section.len - key_length));
        r = read_item(parser, is_list);
        TRY(r);
    }
    buffer_truncate(&parser->section, outer_length);
    buffer_truncate(&parser->value, 0);
    parser->depth--;
    return 0;
}

static int read_code_point(Parser *parser, size_t digit_count, uint32_t *ret)
{
    char digits[9] = "";
    for (size_t i = 0; i < digit_count; i++)
        if (!isxdigit((unsigned char)(digits[i] = parser_peek(parser, i))))
            return parser_fail(parser, "an escape lacks hexadecimal digits");
    parser->at += digit_count;
    *ret = (uint32_t)strtoul(digits, nullptr, 16);
    return 0;
}

static void add_utf8(uint32_t code, Buffer *into)
{
    int extra_count = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    buffer_add_byte(into, (char)(extra_count ? 0xff80U >> extra_count | code >> 6 * extra_count : code));
    while (extra_count-- > 0)
        buffer_add_byte(into, (char)(0x80 | (code >> 6 * extra_count & 0x3f)));
}

int parser_read_escape(Parser *parser, Buffer *into)
{
    static const char LETTERS[] = "bfnrte\"\\/", CHARACTERS[] = "\b\f\n\r\t\x1b\"\\/";
    if (parser_is_at(parser, LETTERS)) {
        buffer_add_byte(into, CHARACTERS[strchr(LETTERS, *parser->at++) - LETTERS]);
        return 0;
    }
    if (!parser_is_at(parser, "xuU"))
        return parser_fail(parser, "unknown escape");
    char letter = *parser->at++;
    uint32_t code = 0, low = 0;
    size_t unicode_digit_count = letter == 'u' ? 4 : 8;
    TRY(read_code_point(parser, letter == 'x' ? 2 : unicode_digit_count, &code));
    if (code >> 10 == 0xd800 >> 10 && parser_accept(parser, "\\u")) {
        TRY(read_code_point(parser, 4, &low));
        code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
    }
    add_utf8(code, into);
    return 0;
}
