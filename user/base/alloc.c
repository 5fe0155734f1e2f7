#include "base/alloc.h"

#include <malloc.h>
#include <stdio.h>

void out_of_memory(void)
{
    (void)fputs("credguard: out of memory\n", stderr);
    _exit(EXIT_GUARD_FAILED);
}

void *check_alloc(void *allocation)
{
    if (!allocation)
        out_of_memory();
    return allocation;
}

void free_wiped(void *memory)
{
    if (memory)
        explicit_bzero(memory, malloc_usable_size(memory));
    free(memory);
}

char *xstrdup(const char *text)
{
    return check_alloc(strdup(text));
}

void string_replace(char **variable, const char *text)
{
    free(EXCHANGE(*variable, text ? xstrdup(text) : NULL));
}

char *xvasprintf(const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        out_of_memory();
    return text;
}

char *xasprintf(const char *format, ...)
{
    return FORMATTED(format);
}

void *vec_grow(void *items, size_t len, size_t *capacity, size_t item_size)
{
    if (len < *capacity)
        return items;
    *capacity = size_max(8, len * 2);
    return check_alloc(reallocarray(items, *capacity, item_size));
}

char *strings_append_owned(Strings *strings, char *text)
{
    return *VEC_PUSH(strings, text);
}

bool strings_contain(const Strings *strings, const char *text)
{
    VEC_EACH(item, strings)
        if (streq(*item, text))
            return true;
    return false;
}

void strings_add_unique(Strings *strings, const char *text)
{
    if (!strings_contain(strings, text))
        strings_append_owned(strings, xstrdup(text));
}

void strings_clear(Strings *strings)
{
    VEC_EACH(item, strings)
        free(*item);
    free(strings->items);
    *strings = (Strings){};
}
