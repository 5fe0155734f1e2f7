/* Makes the random sentinel for a secret. */
#pragma once

#include "base/bytes.h"

/* Returns the well-known prefix of `secret`, such as "ghp_", or "". */
const char *token_prefix(Bytes secret);

/* The allocated result has the secret's public prefix, length and alphabet, so format checks pass. It is
 * longer where that would leave under 80 random bits. It needs no escaping in a header, a URL or JSON. */
char *sentinel_make(Bytes secret);

/* Returns an allocated sentinel of the same shape that depends only on that shape and on `label`, so it is
 * the same in every session. It is predictable, so it must never be swapped for a secret. */
char *sentinel_derive(Bytes secret, Bytes label);
