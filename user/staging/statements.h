/* The parsed form of a git config or a dotenv file. staging/document.h works with it. */
#pragma once

#include "base/map.h"

typedef enum : uint8_t {
    STATEMENT_TEXT, /* white space or a comment */
    STATEMENT_HEADER,
    STATEMENT_ENTRY,
} StatementKind;

typedef struct {
    StatementKind kind;
    Bytes raw;     /* borrowed from the parsed text, with its line end */
    Bytes header;  /* an entry's section header, from "[" to "]" */
    char *section; /* "name" or "name.subsection", with the name in lower case; "" before any header */
    char *key;     /* of an entry; in a git config "SECTION.name", with the name in lower case */
    char *value;   /* of an entry; nullptr if it has no "=" */
    /* It is one whole line without escapes or control characters, which every implementation of git reads
     * alike. For an entry, so is its header. */
    bool is_plain;
} Statement;

typedef struct {
    char *key;
    Buffer values, text;
} KeySummary;

typedef struct {
    VEC(Statement) statements;
    /* Each key's values and statements as they were parsed. document_copy_key() does not update them. */
    Map key_indexes;
    VEC(KeySummary) keys;
} Document;
