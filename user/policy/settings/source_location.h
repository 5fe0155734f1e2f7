/* Where a rule came from. */
#pragma once

#include "base/diagnostics.h"

/* Highest precedence first. */
typedef enum {
    SCOPE_MANAGED,
    SCOPE_FLAG,
    SCOPE_LOCAL,
    SCOPE_PROJECT,
    SCOPE_USER,
    SCOPE_PROFILE,
    SCOPE_PRESET,
    SCOPE_BUILT_IN,
} Scope;

typedef struct {
    Scope scope;
    const char *file;
    unsigned line, column; /* 0 when no settings file holds the rule */
} SourceLocation;

#define SOURCE_BUILT_IN ((SourceLocation){.scope = SCOPE_BUILT_IN, .file = "built in"})

/* The remedy for a warning about an entry that its scope may not set. */
#define UNTRUSTED_SCOPE_REMEDY "if you trust that entry, move it to settings that may have it; else remove it"

static inline bool scope_is_trusted(Scope scope)
{
    return scope != SCOPE_LOCAL && scope != SCOPE_PROJECT;
}

const char *scope_name(Scope scope);

/* Returns "FILE:LINE", or only source.file if the line is 0. The caller frees it. */
char *source_text(SourceLocation source);

/* Frees `message`, and returns a copy with the prefix "FILE:LINE:COLUMN: ". source_error() records that as an
 * error and returns -EINVAL, and source_warn() records it as a warning. */
char *source_prefix_message(SourceLocation source, char *message);
int source_set_error(Diagnostics *diagnostics, SourceLocation source, char *message);
#define source_error(diagnostics, source, ...) source_set_error(diagnostics, source, xasprintf(__VA_ARGS__))
#define source_warn(diagnostics, source, ...) \
    strings_append_owned(&(diagnostics)->warnings, source_prefix_message(source, xasprintf(__VA_ARGS__)))
