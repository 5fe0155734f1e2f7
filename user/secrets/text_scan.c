#include "secrets/text_scan.h"

#include "os/file.h"
#include "secrets/detector.h"
#include "secrets/field_scan.h"

#define MAX_FILE_BYTES MIB

/* Consumes the next name or value. *ret_assigned is whether it follows "=", ":" or an XML tag. */
static Bytes read_field(Bytes *line, bool *ret_assigned)
{
    static const char SEPARATORS[] = " \t\r=:\"',<>{}[];";
    Bytes gap = bytes_truncate(*line, bytes_span(*line, SEPARATORS));
    *line = bytes_skip(*line, gap.len);
    *ret_assigned =
        memchr(gap.data, '=', gap.len) || memchr(gap.data, ':', gap.len) || memchr(gap.data, '>', gap.len);
    *ret_assigned &= !memchr(gap.data, '<', gap.len) && !memchr(gap.data, '{', gap.len);
    size_t length = 0;
    /* A colon inside a word belongs to a URL, or to the name in an .npmrc. */
    while (length < line->len &&
           (!strchr(SEPARATORS, line->data[length]) || (line->data[length] == ':' && length + 1 < line->len &&
                                                        !strchr(SEPARATORS, line->data[length + 1]))))
        length++;
    return bytes_truncate(EXCHANGE(*line, bytes_skip(*line, length)), length);
}

static bool is_secret(Bytes name, Bytes value)
{
    AUTO(vec_free) SecretSpans spans = {};
    field_scan_variable(name, value, &spans);
    return spans.len > 0;
}

static bool line_has_secret(Bytes line, Strings *names)
{
    bool found = false, assigned, is_comment = bytes_has_prefix_nocase(bytes_trim(line), "#");
    for (Bytes name = bytes_from_string(""), value; (value = read_field(&line, &assigned)).len > 0;
         name = value) {
        /* A .netrc has only spaces. */
        bool named = assigned || (bytes_equal_nocase(name, "password") && !is_comment);
        if (!is_secret(named ? name : bytes_from_string(""), value))
            continue;
        found = true;
        if (names && assigned && bytes_span(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == name.len &&
            name.len > 0 && !is_secret(bytes_from_string(""), name))
            strings_append_owned(names, bytes_copy(name));
    }
    return found;
}

bool text_has_secret(Bytes text, Strings *names)
{
    AUTO(buffer_clear) Buffer ascii = {.sensitive = true}; /* so that UTF-16 can be scanned too */
    for (size_t i = 0; i < text.len; i++)
        if ((signed char)text.data[i] > 0)
            buffer_add_byte(&ascii, text.data[i]);
    Bytes rest = buffer_bytes(&ascii);
    bool found = detector_has_private_key(rest);
    while (rest.len > 0 && (names || !found))
        found |= line_has_secret(bytes_split_next(&rest, '\n'), names);
    return found;
}

bool file_has_secret(const char *path, Strings *names)
{
    AUTO(buffer_clear) Buffer text = {.sensitive = true};
    return file_read(path, MAX_FILE_BYTES, &text) >= 0 && text_has_secret(buffer_bytes(&text), names);
}
