/* UTF-8 helpers, and escaping of untrusted text for terminals and logs. */
#pragma once

#include <stdio.h>

#include "base/bytes.h"

/* Returns the length of the UTF-8 character that starts the non-empty `text`, or 0 if it is malformed. */
size_t utf8_length(Bytes text);

static inline Bytes without_byte_order_mark(Bytes text)
{
    return bytes_skip(text, bytes_has_prefix(text, bytes_from_string("\xef\xbb\xbf")) ? 3 : 0);
}

/* Returns `value` without the white space and the quotes around it. */
Bytes text_unquoted(Bytes value);

/* Returns a copy, which the caller frees, with control characters and malformed bytes escaped as \xNN. */
char *text_printable(const char *text);
/* Returns the length of the prefix of `text` that needs no such escape. */
size_t text_printable_length(Bytes text);

/* Prints the message through text_printable(), and a newline. */
void print_line(FILE *stream, const char *format, ...) PRINTF(2);

/* Returns a copy with ASCII letters in lower case, which the caller frees. */
char *text_copy_lower_case(const char *text);
