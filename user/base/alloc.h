/* Allocation that cannot fail, and the vector type. Running out of memory exits the process, which ends the
 * session, so it never leaves anything unguarded. */
#pragma once

#include <stdarg.h>

#include "base/macro.h"

/* The exit status when credguard itself fails under `run`. */
#define EXIT_GUARD_FAILED 125

[[noreturn]] void out_of_memory(void);

/* Returns `allocation`, or calls out_of_memory() if it is NULL. */
__attribute__((returns_nonnull)) void *check_alloc(void *allocation);

#define NEW(type) ((type *)check_alloc(calloc(1, sizeof(type))))

/* Zeroes and frees a malloc() block that may hold a secret. Accepts NULL. */
void free_wiped(void *memory);

char *xstrdup(const char *text);
/* Frees *variable, and sets it to a copy of `text`, or to NULL if `text` is NULL. */
void string_replace(char **variable, const char *text);
char *xasprintf(const char *format, ...) PRINTF(1);
char *xvasprintf(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

/* In a variadic function, formats its arguments with `format`. The caller frees the result. */
#define FORMATTED(format) \
    __extension__({ \
        va_list arguments_; \
        va_start(arguments_); \
        char *formatted_ = xvasprintf(format, arguments_); \
        va_end(arguments_); \
        formatted_; \
    })

#define VEC(type) \
    struct { \
        type *items; /* NOLINT(bugprone-macro-parentheses) */ \
        size_t len, capacity; \
    }

__attribute__((returns_nonnull)) void *vec_grow(void *items, size_t len, size_t *capacity, size_t item_size);

/* Appends an item and returns a pointer to it, valid until the next push. */
#define VEC_PUSH(vec, ...) \
    __extension__({ \
        typeof((vec)->items[0]) pushed_ = (__VA_ARGS__); \
        (vec)->items = vec_grow((vec)->items, (vec)->len, &(vec)->capacity, sizeof(typeof(pushed_))); \
        (vec)->items[(vec)->len] = pushed_; \
        &(vec)->items[(vec)->len++]; \
    })
#define VEC_EACH(item, vec) \
    for (typeof((vec)->items[0]) *(item) = (vec)->items; (item) && (item) < (vec)->items + (vec)->len; \
         (item)++)

/* AUTO(vec_free) frees a vector's storage, not what its items point to. */
static inline void vec_free_auto(void *vec)
{
    void *items;
    memcpy(&items, vec, sizeof(items));
    free(items);
}

/* A list that owns its strings. */
typedef VEC(char *) Strings;

/* Appends `text`, takes ownership of it, and returns it. */
char *strings_append_owned(Strings *strings, char *text);
bool strings_contain(const Strings *strings, const char *text);
/* Appends a copy of `text` unless the list contains it. */
void strings_add_unique(Strings *strings, const char *text);
void strings_clear(Strings *strings);
#define strings_clear_auto strings_clear
