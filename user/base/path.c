#include "base/path.h"

Bytes path_next(Bytes *rest)
{
    Bytes name = {"", 0};
    while (name.len == 0 && rest->len > 0)
        name = bytes_split_next(rest, '/');
    return name;
}

void path_push(Buffer *path, Bytes name)
{
    if (path->len != 1)
        buffer_add_byte(path, '/');
    buffer_add(path, name);
}

static void append_components(Buffer *path, Bytes rest)
{
    for (Bytes name = path_next(&rest); name.len > 0; name = path_next(&rest)) {
        if (bytes_equal_nocase(name, ".."))
            buffer_truncate(path, size_max(1, (size_t)(strrchr(path->data, '/') - path->data)));
        else if (!bytes_equal_nocase(name, "."))
            path_push(path, name);
    }
}

char *path_join(const char *base, const char *path)
{
    Buffer joined = {};
    buffer_add_byte(&joined, '/');
    if (path[0] != '/')
        append_components(&joined, bytes_from_string(base));
    append_components(&joined, bytes_from_string(path));
    return buffer_take(&joined);
}

const char *path_strip_prefix(const char *path, const char *directory)
{
    const char *rest = skip_prefix(path, directory);
    if (!rest || *rest == '\0' || streq(directory, "/"))
        return rest;
    return *rest == '/' ? rest + 1 : NULL;
}
