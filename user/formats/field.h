/* One value of a parsed file, as the parsers of formats/ report it. */
#pragma once

#include "base/bytes.h"

typedef enum : uint8_t {
    FIELD_VALUE,
    FIELD_TEXT,    /* a comment, or other text that has no key and no escapes */
    FIELD_INCLUDE, /* the path of a file that a shell script sources */
    FIELD_LOOP,    /* one of the words over which the shell variable `key` iterates */
} FieldKind;

/* Valid only during the visitor's call, except `raw` and `entry`, which point into the parsed text. */
typedef struct {
    FieldKind kind;
    Bytes section; /* the keys above it, joined with "."; can be empty */
    Bytes key;   /* for an item of a list that follows an option such as --token, that option; can be empty */
    Bytes value; /* without quotes and escapes */
    Bytes raw;   /* the value as it is written in the file */
    Bytes entry; /* what to delete to remove both key and value; empty where the format does not allow that */
    bool is_computed; /* a shell would expand part of it */
} ConfigField;

typedef struct {
    void (*visit)(void *context, const ConfigField *field);
    void *context;
} FieldVisitor;
