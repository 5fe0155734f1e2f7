/* Holds a session's secrets. Callers can swap, scrub, sign and redact with them, and never get a value. */
#pragma once

#include "base/encoding.h"

#define SECRET_MAX_BYTES (64 * KIB)
#define RETIRED_VALUE_COUNT 16
#define NOTED_MAX_BYTES (4 * KIB) /* store_note_sent() ignores longer texts */

typedef struct SecretStore SecretStore;
typedef struct Secret Secret;

SecretStore *store_new(void);
void store_free(SecretStore *store);
DEFINE_AUTO(SecretStore *, store_free)

/* Stores `value` behind `sentinel`, or behind a random one if that is NULL. `owner` is the caller's record
 * of it. Returns -EMSGSIZE for an empty or oversized value. Each function that stores a value returns -errno
 * if memory cannot be locked. A Secret lives as long as its store. */
int store_mask(SecretStore *store, Bytes value, const char *sentinel, const void *owner, Secret **ret);
/* The sentinel stands for a new value from now on. The last RETIRED_VALUE_COUNT values are still scrubbed
 * and redacted; older ones are wiped. Undoes store_revoke(). */
int store_rotate(SecretStore *store, Secret *secret, Bytes value);
/* Stops a masked secret from being swapped or used to sign: requests keep the sentinel. Its value is still
 * scrubbed and redacted. */
void store_revoke(SecretStore *store, Secret *secret);
/* Increases whenever a new value has to be scrubbed. */
uint64_t store_get_rotation_count(const SecretStore *store);
/* Remembers a value that gets no sentinel, so that its copies can be found. Mask first. */
int store_add_denied(SecretStore *store, Bytes value, const void *owner);
/* Stores a value for the caller's own requests. */
int store_add_internal(SecretStore *store, Bytes value, const Secret **ret);

/* Whether a masked secret has this owner. */
bool store_holds(const SecretStore *store, const void *owner);

const void *secret_owner(const Secret *secret);
/* Returns NULL for a secret from store_add_denied() or store_add_internal(). */
const char *secret_sentinel(const Secret *secret);

/* Returns the secret behind the first sentinel in `text`, and where that starts, or NULL. */
const Secret *store_find_sentinel(const SecretStore *store, Bytes text, size_t *ret_offset);

/* Returns the masked, unrevoked secret whose current value ends with `suffix`, or NULL. */
const Secret *store_find_by_suffix(const SecretStore *store, Bytes suffix);

/* Appends the secret to a request that is about to leave. Returns NULL, or why it cannot. */
const char *secret_append_encoded(const Secret *secret, Encoding encoding, Buffer *request);

/* Appends `text` with each secret of at least `shortest` bytes replaced by its sentinel, or removed if it is
 * denied. Returns NULL if `text` holds no secret; else one of them, a denied one if there is any. */
const Secret *store_redact(const SecretStore *store, Bytes text, size_t shortest, Buffer *out);

/* Records that `sent` replaced `original` in a request, so that scrubbing restores `original` exactly. */
void store_note_sent(SecretStore *store, const Secret *secret, Bytes sent, Bytes original);

/* Whether scrubbing leaves every length as it is. */
bool store_keeps_lengths(const SecretStore *store);
