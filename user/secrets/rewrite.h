/* Copies a file of a known format with each of its secrets replaced or removed, and every other byte kept. */
#pragma once

#include "secrets/field_scan.h"

typedef enum {
    REWRITE_KEEP,
    REWRITE_REPLACE,
    REWRITE_REMOVE,
} RewriteAction;

typedef struct {
    ScanOptions scan;
    /* Decides on one `secret`, which is decoded. For REWRITE_REPLACE it sets *ret_replacement, which gets the
     * secret's encoding. Returns a RewriteAction or -errno. */
    int (*decide)(void *context, const ConfigField *field, Bytes secret, const char **ret_replacement);
    /* Whether a value that has no span is a secret as a whole. Can be NULL. */
    bool (*is_known)(void *context, const ConfigField *field);
    void *context;
    const char *removed_value; /* for a removed value whose key has to stay; NULL for an empty one */
} RewriteOptions;

/* Appends the copy to *out. Returns the first error of decide(), or that of format_parse(). */
int rewrite_secrets(const RewriteOptions *options, const char *name, Bytes text, Diagnostics *diagnostics,
                    Buffer *out);

/* Returns 1 if `text` holds a secret, 0 if not, or the error of format_parse(). */
int rewrite_find_secret(const ScanOptions *options, Bytes text);
/* Whether each value of `text` that holds a secret, or looks generated, is also in `original`. False if
 * `text` cannot be parsed. */
bool rewrite_has_only_secrets_of(const ScanOptions *options, Bytes text, Bytes original);
