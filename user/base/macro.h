/* Ownership and iteration helpers that the whole tree uses. */
#pragma once

#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define ARRAY_EACH(item, array) \
    for (typeof (&(array)[0])(item) = (array); (item) < (array) + COUNT(array); (item)++)
#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

/* AUTO(f) calls f on the variable when it leaves scope. DEFINE_AUTO makes f usable that way. */
#define AUTO(function) __attribute__((cleanup(function##_auto)))
#define DEFINE_AUTO(type, function) \
    static inline void function##_auto(type *variable) /* NOLINT(bugprone-macro-parentheses) */ \
    { \
        if (*variable) \
            function(*variable); \
    }

/* Assigns `replacement`, and returns the old value. TAKE and TAKE_FD move ownership out of a variable. */
#define EXCHANGE(variable, replacement) \
    __extension__({ \
        typeof(variable) taken_ = (variable); \
        (variable) = (replacement); \
        taken_; \
    })
#define TAKE(pointer) EXCHANGE(pointer, NULL)
#define TAKE_FD(fd) EXCHANGE(fd, -1)

/* If `call` returns -errno, returns that from the caller. */
#define TRY(call) \
    do { \
        int tried_ = (call); \
        if (tried_ < 0) \
            return tried_; \
    } while (0)

static inline void free_auto(void *variable)
{
    free(*(void **)variable);
}

static inline void close_auto(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

/* 0, -ENOMEM, -EMFILE or -ENFILE. check_resource_exhaustion() in base/diagnostics.h has the contract. */
extern thread_local int resource_exhaustion_error;

/* Returns `result`, or -errno if it is negative. Can set resource_exhaustion_error. */
static inline int negative_errno(long result)
{
    if (result >= 0)
        return (int)result;
    if (errno == ENOMEM || errno == EMFILE || errno == ENFILE)
        resource_exhaustion_error = -errno;
    return errno > 0 ? -errno : -EIO;
}

static inline bool streq(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

/* Returns what follows `prefix` in `text`, or NULL if `text` does not start with it. */
static inline const char *skip_prefix(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

static inline size_t size_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t size_max(size_t a, size_t b)
{
    return a > b ? a : b;
}
