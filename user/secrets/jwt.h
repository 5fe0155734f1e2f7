/* Sentinels for JSON Web Tokens, which clients decode before they send them. */
#pragma once

#include "base/bytes.h"

/* Matches a JWT inside other text. */
#define JWT_PATTERN "(eyJ[\\w-]+\\.[\\w-]+\\.[\\w-]*)"

/* mask() sets *ret to the sentinel for the value of a claim in `names`, and returns 0 or -errno. */
typedef struct {
    int (*mask)(void *context, Bytes value, const char **ret);
    void *context;
    const Strings *names;
} ClaimMasker;

/* Sets *ret to an allocated token with the same header and a random signature. Only the claims that `masker`
 * names change; if it is NULL, every string does, and "exp" is 2100. Returns -EBADMSG if `token` is no JWT.
 */
int jwt_make_sentinel(Bytes token, const ClaimMasker *masker, char **ret);

/* Returns the third part of `token`, or nothing if it does not have the shape of a JWT. */
Bytes jwt_signature(Bytes token);
