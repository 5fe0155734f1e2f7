/* Turns a path, as a settings file writes it, into absolute patterns. */
#pragma once

#include "policy/base_directories.h"
#include "policy/settings/source_location.h"

typedef struct {
    const char *text;
    SourceLocation source;
    bool permission; /* written inside Read() or Edit() */
    bool deny;       /* so every interpretation of an ambiguous path applies */
} PathSpec;

/* Appends at least one pattern, with the primary interpretation first, or returns -EINVAL. */
int path_spec_expand(const BaseDirectories *directories, PathSpec spec, Diagnostics *diagnostics,
                     Strings *into);

/* Returns the absolute `path` as a settings file would write it. The caller frees it. */
char *path_spec_format(const BaseDirectories *directories, const char *path);
