/* HTTP content codings. */
#pragma once

#include "proxy/http/message.h"

typedef enum {
    CODING_NONE,
    CODING_GZIP,
    CODING_DEFLATE,
    CODING_BROTLI,
    CODING_ZSTD,
    CODING_UNREADABLE,
} Coding;

/* Returns CODING_UNREADABLE for an unknown `name`. */
Coding coding_named(Bytes name);

/* The coding that the fields called `name` list. Two nested codings give CODING_UNREADABLE. */
Coding coding_of_field(const HttpHeaders *head, const char *name);

/* For a decoder whose output is only searched. */
extern const BytesSink DISCARDING_SINK;
