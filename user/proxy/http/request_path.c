#include "proxy/http/request_path.h"

#include "base/encoding.h"

/* One for a reverse proxy and one for the server. */
#define MAX_EARLY_DECODES 2

typedef struct {
    unsigned early_decodes;    /* how often the path is percent-decoded before it is split */
    bool keeps_empty_segments; /* until ".." has been resolved */
    bool has_more_delimiters;  /* "\" separates segments, ";" ends one, and a decoded "?" or "#" ends the path
                                */
} Dialect;

static Bytes cut_at_any(Bytes text, const char *delimiters)
{
    for (; *delimiters; delimiters++)
        text = bytes_split_next(&text, *delimiters);
    return text;
}

/* Appends "/" and the decoded segment to *path, or resolves it if it is a dot segment. */
static void add_segment(Bytes segment, Dialect dialect, Buffer *path)
{
    size_t start = path->len;
    buffer_add_byte(path, '/');
    percent_decode(dialect.has_more_delimiters ? cut_at_any(segment, ";") : segment, path);
    /* A decoded slash stays inside its segment. C servers stop reading at a NUL. */
    for (size_t i = start + 1; i < path->len; i++)
        if (path->data[i] == '/')
            path->data[i] = '%';
    Bytes name = bytes_trim(bytes_from_string(path->data + start + 1));
    memmove(path->data + start + 1, name.data, name.len);
    buffer_truncate(path, start + 1 + name.len);

    name = bytes_skip(buffer_bytes(path), start + 1);
    if (bytes_equal_nocase(name, "..")) {
        const char *parent_end = memrchr(path->data, '/', start);
        buffer_truncate(path, parent_end ? (size_t)(parent_end - path->data) : 0);
    } else if (bytes_equal_nocase(name, ".") || (name.len == 0 && !dialect.keeps_empty_segments)) {
        buffer_truncate(path, start);
    }
}

static void read_path(Bytes raw_path, Dialect dialect, Buffer *out)
{
    AUTO(buffer_clear) Buffer text = {};
    buffer_add(&text, raw_path);
    for (unsigned pass = 0; pass < dialect.early_decodes; pass++) {
        AUTO(buffer_clear) Buffer encoded = EXCHANGE(text, (Buffer){});
        percent_decode(buffer_bytes(&encoded), &text);
    }
    Bytes rest = buffer_bytes(&text);
    if (dialect.has_more_delimiters) {
        for (size_t i = 0; i < text.len; i++)
            if (text.data[i] == '\\')
                text.data[i] = '/';
        rest = cut_at_any(bytes_from_string(rest.data), "?#");
    }

    AUTO(buffer_clear) Buffer resolved = {};
    while (rest.len > 0)
        add_segment(bytes_split_next(&rest, '/'), dialect, &resolved);
    for (rest = buffer_bytes(&resolved); rest.len > 0;) {
        Bytes segment = bytes_split_next(&rest, '/');
        if (segment.len == 0)
            continue;
        buffer_add_byte(out, '/');
        buffer_add(out, segment);
    }
    if (out->len == 0)
        buffer_add_byte(out, '/');
}

void list_path_readings(Bytes target, Strings *paths)
{
    Bytes path = cut_at_any(target, "?");
    bool has_escapes = bytes_contain(path, bytes_from_string("%"));
    bool is_ambiguous =
        cut_at_any(path, "%\\;#").len < path.len || bytes_contain(path, bytes_from_string(".."));
    for (unsigned decodes = 0; decodes <= (has_escapes ? MAX_EARLY_DECODES : 0); decodes++) {
        for (unsigned flags = 0; flags < (is_ambiguous ? 4 : 1); flags++) {
            const Dialect dialect = {.early_decodes = decodes,
                                     .keeps_empty_segments = flags & 1,
                                     .has_more_delimiters = flags & 2};
            AUTO(buffer_clear) Buffer reading = {};
            read_path(path, dialect, &reading);
            strings_add_unique(paths, reading.data);
        }
    }
}
