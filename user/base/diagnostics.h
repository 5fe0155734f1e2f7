/* Errors and warnings for the user. Library code collects them here, and the command prints them. */
#pragma once

#include "base/alloc.h"

/* How to resolve one warning. `doctor` reports it apart from the problem. */
typedef struct {
    size_t note_index;
    size_t problem_length; /* of the prefix of that note which states the problem */
    char *text;
} Remedy;

typedef struct {
    char *error;      /* the first error that was recorded, or NULL */
    Strings warnings; /* warnings about what was ignored or changed */
    VEC(Remedy) remedies;
} Diagnostics;

/* Records the message unless one is recorded already, and returns `error`, which is a negative errno. */
int diagnostics_set_error(Diagnostics *diagnostics, int error, const char *format, ...) PRINTF(3);

/* Calls diagnostics_set_error() with ": " and strerror(-error) appended to the message. */
#define diagnostics_set_errno(diagnostics, error, format, ...) \
    __extension__({ \
        int error_ = (error); \
        diagnostics_set_error(diagnostics, error_, format ": %s", ##__VA_ARGS__, strerror(-error_)); \
        error_; \
    })

/* If `call` returns -errno, records it with diagnostics_set_errno() and returns it from the caller. */
#define TRY_OR(diagnostics, call, ...) \
    do { \
        int result_ = (call); \
        if (result_ < 0) \
            return diagnostics_set_errno(diagnostics, result_, __VA_ARGS__); \
    } while (0)

/* Code that looks for files to guard treats a failed lookup as an absent file, which is wrong if the process
 * lacked memory or descriptors. The thread-local resource_exhaustion_error records that case:
 *
 *   set      only by negative_errno(), for ENOMEM, EMFILE or ENFILE, whether or not its caller handles the
 *            error. It stays set through later calls, and a forked child inherits it.
 *   reset    only by the two functions below. A long-lived process resets it before each load or scan;
 *            otherwise an earlier, unrelated failure would fail that work.
 *   checked  on the same thread, as the last step of each function that derives rules or mounts from files,
 *            such as policy_load(). One that fails before that step leaves it set.
 *
 * check_resource_exhaustion() resets it, and returns its previous value: 0, or -errno with a message. */
[[nodiscard]] int check_resource_exhaustion(Diagnostics *diagnostics);
void reset_resource_exhaustion(void);

#define diagnostics_add_warning(diagnostics, ...) \
    strings_append_owned(&(diagnostics)->warnings, xasprintf(__VA_ARGS__))

/* Attaches a copy of `text` to the last warning, which must exist. Unless `separator` is NULL, also appends
 * `separator` and `text` to that warning. */
void diagnostics_add_remedy(Diagnostics *diagnostics, const char *separator, const char *text);

/* Logs the warnings and then the error, and clears *diagnostics. */
void diagnostics_flush(Diagnostics *diagnostics);
#define diagnostics_flush_auto diagnostics_flush

void diagnostics_clear(Diagnostics *diagnostics);
#define diagnostics_clear_auto diagnostics_clear
