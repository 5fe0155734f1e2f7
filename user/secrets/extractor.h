/* Finds the secrets in a variable's value or a file's text, and makes what the session sees instead. */
#pragma once

#include "base/regex.h"
#include "formats/format.h"
#include "secrets/store.h"

typedef struct {
    Secret *secret;
    char *label; /* its section and key, which identify it after a rotation */
} MaskedPart;

typedef struct {
    const void *owner;
    VEC(MaskedPart) parts;
} Masked;

typedef struct {
    const Regex *extract;  /* NULL when the secret is the whole text, or each JWT in it */
    bool jwt;              /* only JWTs count */
    const Strings *claims; /* of a JWT: change only these, if there are any */
    size_t shortest_copy;  /* further copies of a secret this long are masked too */
    bool in_file;
    FileFormat format;        /* if known, and without `extract` or `jwt`, its parser finds the secrets */
    Diagnostics *diagnostics; /* for a syntax error; needed with `format` */
    const Masked *earlier;    /* the masks that have taken their secrets from the same file already */
    size_t earlier_count;
} MaskOptions;

/* Masks each secret of `text` in `store`, adds it to masked->parts, and appends the masked text to *out.
 * Returns -ENOENT if there is no secret, -EMSGSIZE if one is too long or there are too many, -E2BIG if
 * `extract` takes too long, and -EBADMSG for a syntax error. */
int masked_make(Masked *masked, SecretStore *store, const MaskOptions *options, Bytes text, Buffer *out);
/* Rotates each part to the secret with its value or label in the new `text`, and revokes it if there is
 * none. Fails as masked_make() does, except that `text` may hold no secret. */
int masked_rotate(const Masked *masked, SecretStore *store, const MaskOptions *options, Bytes text);
void masked_clear(Masked *masked);

/* Drops one line ending. */
Bytes without_newline(Bytes value);
