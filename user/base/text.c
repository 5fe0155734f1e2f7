#include "base/text.h"

#include <ctype.h>

size_t utf8_length(Bytes text)
{
    /* By lead byte: the length, and the second bytes that are neither overlong nor out of range. */
    static const struct {
        uint8_t first, last, length, low, high;
    } FORMS[] = {
        {0xc2, 0xdf, 2, 0x80, 0xbf}, {0xe0, 0xe0, 3, 0xa0, 0xbf}, {0xed, 0xed, 3, 0x80, 0x9f},
        {0xe1, 0xef, 3, 0x80, 0xbf}, {0xf0, 0xf0, 4, 0x90, 0xbf}, {0xf1, 0xf3, 4, 0x80, 0xbf},
        {0xf4, 0xf4, 4, 0x80, 0x8f},
    };
    const uint8_t *bytes = (const uint8_t *)text.data;
    if (bytes[0] < 0x80)
        return 1;
    ARRAY_EACH(form, FORMS) {
        if (bytes[0] < form->first || bytes[0] > form->last)
            continue;
        if (text.len < form->length || bytes[1] < form->low || bytes[1] > form->high)
            return 0;
        for (size_t i = 2; i < form->length; i++)
            if ((bytes[i] & 0xc0) != 0x80)
                return 0;
        return form->length;
    }
    return 0;
}

size_t text_printable_length(Bytes text)
{
    size_t at = 0;
    while (at < text.len) {
        const uint8_t *bytes = (const uint8_t *)text.data + at;
        if (bytes[0] >= 0x20 && bytes[0] < 0x7f) {
            at++;
            continue;
        }
        size_t length = bytes[0] < 0x80 ? 0 : utf8_length(bytes_skip(text, at));
        if (length == 0 || (bytes[0] == 0xc2 && bytes[1] < 0xa0))
            break;
        at += length;
    }
    return at;
}

char *text_printable(const char *text)
{
    Buffer printable = {};
    for (Bytes rest = bytes_from_string(text); rest.len > 0;) {
        size_t length = text_printable_length(rest);
        buffer_add(&printable, bytes_truncate(rest, length));
        if (length < rest.len)
            buffer_format(&printable, "\\x%02x", (uint8_t)rest.data[length++]);
        rest = bytes_skip(rest, length);
    }
    return buffer_take(&printable);
}

void print_line(FILE *stream, const char *format, ...)
{
    AUTO(free) char *line = FORMATTED(format);
    AUTO(free) char *printable = text_printable(line);
    (void)fprintf(stream, "%s\n", printable);
}

Bytes text_unquoted(Bytes value)
{
    value = bytes_trim(value);
    if (!bytes_has_prefix_nocase(value, "\"") && !bytes_has_prefix_nocase(value, "'"))
        return value;
    Bytes inside = bytes_skip(value, 1);
    return bytes_split_next(&inside, value.data[0]);
}

char *text_copy_lower_case(const char *text)
{
    char *copy = xstrdup(text);
    for (char *character = copy; *character; character++)
        *character = (char)tolower((unsigned char)*character);
    return copy;
}
