/* Finds where the secrets are inside one value of a parsed file. */
#pragma once

#include "formats/format.h"

typedef enum : uint8_t {
    SPAN_PLAIN,
    SPAN_PERCENT,
    SPAN_BASE64,
    SPAN_BASE64_LOGIN, /* of "user:password", of which only the password is secret */
} SpanEncoding;

/* Both ranges lie in the field's value. */
typedef struct {
    Bytes text;    /* the secret, still encoded */
    Bytes removal; /* what to delete to withhold it; the whole value if nothing else of that is of use */
    SpanEncoding encoding;
} SecretSpan;

typedef VEC(SecretSpan) SecretSpans;

typedef enum : uint8_t {
    SCAN_LISTED,   /* only what is_listed() names */
    SCAN_DETECTED, /* also what the detector finds */
    SCAN_STORE,    /* the file exists to hold secrets, so any value under a secret's name is one */
} ScanLevel;

typedef struct {
    FileFormat format;
    ScanLevel level;
    /* Whether a variable of this name is a secret whatever its value. Can be NULL. */
    bool (*is_listed)(const void *context, Bytes name);
    /* Whether a variable of this name is shown whatever its value. Can be NULL. */
    bool (*is_allowed)(const void *context, Bytes name);
    const void *context;
} ScanOptions;

/* Appends spans that are in order and do not overlap. */
void field_scan(const ConfigField *field, const ScanOptions *options, SecretSpans *into);
/* field_scan() at SCAN_DETECTED for a variable of the environment. `name` can be empty. */
void field_scan_variable(Bytes name, Bytes value, SecretSpans *into);
