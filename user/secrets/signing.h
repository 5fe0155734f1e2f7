/* Secrets that sign requests, and are never sent themselves. */
#pragma once

#include "secrets/store.h"

/* Marks `secret` as an AWS secret access key. `name` is its access key ID as the session sees it, or empty.
 */
void store_make_signer(SecretStore *store, const Secret *secret, Bytes name);
bool store_has_signers(const SecretStore *store);
/* Returns the key of the access key ID `name`, or NULL. */
const Secret *store_find_signer(const SecretStore *store, Bytes name);

/* Records that the first sentinel in `text`, if there is one, stands for an AWS session token. */
void store_mark_session_token(SecretStore *store, Bytes text);
bool secret_is_session_token(const Secret *secret);

typedef enum {
    SIGN_AS_SESSION, /* with the sentinel */
    SIGN_FOR_HOST,   /* with the real value */
} SignAs;

/* Appends AWS's version 4 signature, in hex. `scope` is "DATE/REGION/SERVICE/aws4_request". */
void secret_sign(const Secret *secret, SignAs as, Bytes scope, Bytes text, Buffer *out);

/* Appends the SHA-256 of `text`, in hex. */
void sha256_hex(Bytes text, Buffer *out);
