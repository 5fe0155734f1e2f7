/* Pairs the secrets in a staged file's `base`, which can be sentinels, with what another version of the file
 * has under the same keys: the real values on the host, or the sentinels of a newer session. */
#pragma once

#include "formats/format.h"

typedef struct {
    char *location;   /* the section and key */
    char *value;      /* without the file's quotes and escapes */
    char *raw;        /* the field's whole value as it is written */
    bool is_verbatim; /* `value` occurs in `raw` */
    bool is_whole;    /* `value` is the field's whole value */
    bool is_detected; /* false if it only has the shape of a sentinel */
    size_t number;    /* from 1, among the secrets at `location` */
} FoundSecret;

typedef VEC(FoundSecret) FoundSecrets;

typedef struct {
    FileFormat format;
    Bytes base_text, other_text;
    FoundSecrets base, other;
} SecretMap;

/* *ret borrows both texts. It is empty for FORMAT_UNKNOWN. */
void secret_map_build(FileFormat format, Bytes base, Bytes other, SecretMap *ret);
void secret_map_clear(SecretMap *map);
#define secret_map_clear_auto secret_map_clear

/* Appends `text` with each secret of `base` replaced by its counterpart. */
void secret_map_translate(const SecretMap *map, Bytes text, Buffer *out);
/* Appends `text` with each secret of `base` replaced by a label that names its key. */
void secret_map_conceal(const SecretMap *map, Bytes text, Buffer *out);

/* Both return the location of a secret of `base`, or nullptr. The first finds one that is in `text` but not
 * in the other version. The second finds one whose counterpart in `translated` is misquoted, or stands where
 * it would not be masked for the next session. */
const char *secret_map_find_stale(const SecretMap *map, Bytes text);
const char *secret_map_find_exposed(const SecretMap *map, Bytes text, Bytes translated);
/* Returns the location of a secret of the other version that `merged` has in a form that would not be masked.
 */
const char *secret_map_find_unmasked(const SecretMap *map, Bytes merged);
