/* Finds copies of the store's secrets in text that is not sent through the proxy: files, variables and
 * arguments. */
#pragma once

#include "secrets/store.h"

/* Appends `text` to *out as store_redact() does, with the same result, but also replaces the copies inside
 * base64 and percent-encoding. Their sentinels get the same encoding. */
const Secret *store_redact_encoded(const SecretStore *store, Bytes text, size_t shortest, Buffer *out);
