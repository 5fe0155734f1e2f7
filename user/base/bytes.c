#include "base/bytes.h"

#include <ctype.h>
#include <stdio.h>

Bytes bytes_split_next(Bytes *rest, char separator)
{
    const char *found = memchr(rest->data, separator, rest->len);
    Bytes first = found ? bytes_truncate(*rest, (size_t)(found - rest->data)) : *rest;
    *rest = bytes_skip(*rest, first.len + (found ? 1 : 0));
    return first;
}

size_t bytes_span(Bytes bytes, const char *characters)
{
    size_t length = 0;
    while (length < bytes.len && bytes.data[length] && strchr(characters, bytes.data[length]))
        length++;
    return length;
}

Bytes bytes_trim(Bytes bytes)
{
    while (bytes.len > 0 && isspace((unsigned char)bytes.data[0]))
        bytes = bytes_skip(bytes, 1);
    while (bytes.len > 0 && isspace((unsigned char)bytes.data[bytes.len - 1]))
        bytes.len--;
    return bytes;
}

char *bytes_copy(Bytes bytes)
{
    return check_alloc(strndup(bytes.data, bytes.len));
}

char *buffer_reserve(Buffer *buffer, size_t size)
{
    if (buffer->capacity - buffer->len <= size) {
        /* Not realloc(): it would leave a copy that cannot be wiped. */
        Buffer grown = *buffer;
        grown.capacity = size_max(size_max(buffer->capacity * 2, 128), buffer->len + size + 1);
        grown.data = check_alloc(malloc(grown.capacity));
        memcpy(grown.data, buffer_bytes(buffer).data, buffer->len + 1);
        buffer_clear(buffer);
        *buffer = grown;
    }
    return buffer->data + buffer->len;
}

void buffer_commit(Buffer *buffer, size_t written)
{
    buffer->len += written;
    buffer->data[buffer->len] = '\0';
}

void buffer_add(Buffer *buffer, Bytes bytes)
{
    memcpy(buffer_reserve(buffer, bytes.len), bytes.data, bytes.len);
    buffer_commit(buffer, bytes.len);
}

void buffer_add_byte(Buffer *buffer, char byte)
{
    buffer_add(buffer, (Bytes){&byte, 1});
}

void buffer_format(Buffer *buffer, const char *format, ...)
{
    AUTO(free) char *text = FORMATTED(format);
    buffer_add_text(buffer, text);
}

void buffer_truncate(Buffer *buffer, size_t len)
{
    if (!buffer->data)
        return;
    if (buffer->sensitive)
        explicit_bzero(buffer->data + len, buffer->len - len);
    buffer->len = len;
    buffer->data[len] = '\0';
}

void buffer_drop_front(Buffer *buffer, size_t len)
{
    if (len < buffer->len)
        memmove(buffer->data, buffer->data + len, buffer->len - len);
    buffer_truncate(buffer, buffer->len - len);
}

char *buffer_take(Buffer *buffer)
{
    buffer_reserve(buffer, 0);
    char *text = buffer->data;
    *buffer = (Buffer){.sensitive = buffer->sensitive};
    return text;
}

void buffer_clear(Buffer *buffer)
{
    buffer_truncate(buffer, 0);
    free(buffer->data);
    *buffer = (Buffer){.sensitive = buffer->sensitive};
}

static void append_chunk(void *buffer, Bytes bytes)
{
    buffer_add(buffer, bytes);
}

BytesSink buffer_sink(Buffer *buffer)
{
    return (BytesSink){.take = append_chunk, .context = buffer};
}

uint64_t bytes_read_be(Bytes bytes)
{
    uint64_t number = 0;
    for (size_t i = 0; i < bytes.len; i++)
        number = number << 8 | (uint8_t)bytes.data[i];
    return number;
}

void buffer_add_number(Buffer *buffer, uint64_t number, size_t width)
{
    while (width-- > 0)
        buffer_add_byte(buffer, (char)(number >> 8 * width));
}

bool buffer_fill_to(Bytes *rest, size_t size, Buffer *into)
{
    size_t length = size_min(rest->len, size - size_min(size, into->len));
    buffer_add(into, bytes_truncate(*rest, length));
    *rest = bytes_skip(*rest, length);
    return into->len >= size;
}

char *strings_join(const Strings *strings, const char *separator)
{
    Buffer joined = {};
    VEC_EACH(item, strings) {
        if (item != strings->items)
            buffer_add_text(&joined, separator);
        buffer_add_text(&joined, *item);
    }
    return buffer_take(&joined);
}
