/* The files that a session sees in place of the real ones. */
#pragma once

#include <sys/stat.h>

#include "base/bytes.h"
#include "policy/settings/source_location.h"

/* A file that the session sees with other content, and cannot write in place. */
typedef struct {
    char *path; /* without links */
    Buffer content;
    bool hides_secret;
    bool is_denied;     /* the file cannot be parsed, so the copy is empty and unreadable */
    bool is_overridden; /* see ConfigFile */
    char *masks;        /* the file's path as its mask spells it, or NULL. Then `path` can be a link */
    struct stat source; /* the host's file when `content` was made; zero for the first content */
    Scope scope;        /* of that mask */
} FileOverride;

typedef VEC(FileOverride) FileOverrides;

typedef enum {
    COPY_UNCHANGED, /* the file holds no secret */
    COPY_REDACTED,
    COPY_DENIED,
} CopyState;
