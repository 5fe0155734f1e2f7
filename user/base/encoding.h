/* The encodings of a secret inside a request. Each function that has `out` appends to it. */
#pragma once

#include "base/bytes.h"

typedef enum {
    ENCODING_RAW,
    ENCODING_HEADER, /* raw, for a value with no control character */
    ENCODING_PERCENT,
    ENCODING_JSON,
} Encoding;

bool encoding_can_hold(Encoding encoding, Bytes value);
void encode(Encoding encoding, Bytes value, Buffer *out);

void base64_encode(Bytes value, Buffer *out);
/* Returns false if `text` is malformed or decodes to nothing. */
bool base64_decode(Bytes text, Buffer *out);
/* The URL-safe alphabet, without padding. */
void base64url_encode(Bytes value, Buffer *out);
bool base64url_decode(Bytes text, Buffer *out);

/* Uses lower-case digits. */
void hex_encode(Bytes value, Buffer *out);
/* Copies a "%" that starts no valid escape. */
void percent_decode(Bytes text, Buffer *out);
