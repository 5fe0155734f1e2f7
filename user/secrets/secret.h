/* The record of one secret. Private to secrets/. */
#pragma once

#include "base/bytes.h"

typedef struct Secret Secret;
typedef struct SecretStore SecretStore;

struct Secret {
    Bytes value;
    const char *sentinel;
    const void *owner;
    bool only_signs; /* an AWS secret access key */
    bool is_key_id, is_session_token;
    bool is_revoked;    /* `value` is then a copy of the sentinel */
    uint64_t version;   /* the number of rotations */
    size_t noted_count; /* its share of SecretStore.noted_count */
};
