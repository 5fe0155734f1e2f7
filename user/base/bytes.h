/* Bytes is a borrowed pointer and length. Buffer owns growing bytes and keeps a NUL after them. */
#pragma once

#include <strings.h>

#include "base/alloc.h"

typedef struct {
    const char *data;
    size_t len;
} Bytes;

static inline Bytes bytes_from_string(const char *text)
{
    return (Bytes){text, strlen(text)};
}

static inline Bytes bytes_skip(Bytes bytes, size_t offset)
{
    return (Bytes){bytes.data + offset, bytes.len - offset};
}

static inline Bytes bytes_truncate(Bytes bytes, size_t end)
{
    return (Bytes){bytes.data, end};
}

static inline bool bytes_equal(Bytes a, Bytes b)
{
    return a.len == b.len && memcmp(a.data, b.data, a.len) == 0;
}

static inline bool bytes_has_prefix(Bytes bytes, Bytes prefix)
{
    return bytes.len >= prefix.len && memcmp(bytes.data, prefix.data, prefix.len) == 0;
}

/* The _nocase functions ignore ASCII case. */
static inline bool bytes_equal_nocase(Bytes bytes, const char *text)
{
    return bytes.len == strlen(text) && strncasecmp(bytes.data, text, bytes.len) == 0;
}

static inline bool bytes_has_prefix_nocase(Bytes bytes, const char *text)
{
    return bytes_equal_nocase(bytes_truncate(bytes, size_min(bytes.len, strlen(text))), text);
}

static inline bool bytes_has_suffix_nocase(Bytes bytes, const char *text)
{
    return bytes_equal_nocase(bytes_skip(bytes, bytes.len - size_min(bytes.len, strlen(text))), text);
}

static inline bool bytes_contain(Bytes bytes, Bytes pattern)
{
    return memmem(bytes.data, bytes.len, pattern.data, pattern.len) != NULL;
}

/* Returns what comes before the first separator, or all of *rest, and moves *rest past it. */
Bytes bytes_split_next(Bytes *rest, char separator);
/* Returns the length of the prefix that consists of `characters`, like strspn(). */
size_t bytes_span(Bytes bytes, const char *characters);
Bytes bytes_trim(Bytes bytes);
/* Both return a new string, which the caller frees. bytes_copy() stops at a NUL. */
char *bytes_copy(Bytes bytes);
char *strings_join(const Strings *strings, const char *separator);

typedef struct {
    char *data;
    size_t len, capacity;
    bool sensitive; /* wipe the bytes before their memory is reused */
} Buffer;

static inline Bytes buffer_bytes(const Buffer *buffer)
{
    return buffer->data ? (Bytes){buffer->data, buffer->len} : (Bytes){"", 0};
}

/* Returns space for `size` bytes at the end. Pass the number written there to buffer_commit(). */
char *buffer_reserve(Buffer *buffer, size_t size);
void buffer_commit(Buffer *buffer, size_t written);
void buffer_add(Buffer *buffer, Bytes bytes);
void buffer_add_byte(Buffer *buffer, char byte);
void buffer_format(Buffer *buffer, const char *format, ...) PRINTF(2);
void buffer_truncate(Buffer *buffer, size_t len);
void buffer_drop_front(Buffer *buffer, size_t len);
/* Returns the content as a string that the caller frees, never NULL, and leaves the buffer empty. */
char *buffer_take(Buffer *buffer);
void buffer_clear(Buffer *buffer);
#define buffer_clear_auto buffer_clear

static inline void buffer_add_text(Buffer *buffer, const char *text)
{
    buffer_add(buffer, bytes_from_string(text));
}

/* A callback that receives a stream in chunks. A chunk is valid only during the call. */
typedef struct {
    void (*take)(void *context, Bytes bytes);
    void *context;
} BytesSink;

static inline void sink_write(BytesSink sink, Bytes bytes)
{
    if (bytes.len > 0)
        sink.take(sink.context, bytes);
}

BytesSink buffer_sink(Buffer *buffer);

/* Read and append a big-endian integer of up to 8 bytes. */
uint64_t bytes_read_be(Bytes bytes);
void buffer_add_number(Buffer *buffer, uint64_t number, size_t width);

/* Moves bytes from *rest to *into until into->len reaches `size`. Returns whether it did. */
bool buffer_fill_to(Bytes *rest, size_t size, Buffer *into);
