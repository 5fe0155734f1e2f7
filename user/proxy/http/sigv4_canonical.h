/* The canonical request of AWS's Signature Version 4. */
#pragma once

#include "proxy/http/message.h"

typedef enum {
    PATH_NORMALIZED, /* and escaped once more: every service but S3 */
    PATH_ESCAPED_ONCE,
    PATH_AS_SENT,
    PATH_STYLES,
} PathStyle;

/* Each of these appends to *out. */
void canonical_path(const HttpHeaders *head, PathStyle style, Buffer *out);

/* Appends those of `names`, a list such as "host;x-amz-date", that the head has. */
void canonical_names(const HttpHeaders *head, Bytes names, Buffer *out);

void canonical_request(const HttpHeaders *head, PathStyle style, Bytes names, Bytes payload_hash,
                       Buffer *out);
