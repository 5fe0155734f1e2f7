/* Signs again, with the real key, what the session has signed with a sentinel. */
#pragma once

#include "proxy/http/inject.h"
#include "proxy/http/sigv4_canonical.h"

#define SIGNED_BODY_MAX_BYTES (64 * MIB)

typedef struct {
    const Secret *key; /* NULL when the request is not to be signed */
    bool needs_body;   /* the head does not give its hash */
    bool passes;       /* it cannot be signed, and goes on just as it is */
    PathStyle style;
} Signing;

/* Decides whether and how to sign the request, in the zeroed *ret. Returns NULL, or why it is refused. */
const char *sigv4_examine(const Route *route, const HttpHeaders *head, Signing *ret);

/* The service in the scope of a request that is to be signed, such as "sts", or else empty. It points into
 * *head. */
Bytes sigv4_get_service(const Signing *signing, const HttpHeaders *head);

/* Call sigv4_learn_style() before any change to the request, and sigv4_sign(), which replaces its
 * Authorization field, after all changes. `body` is NULL if it is streamed. */
void sigv4_learn_style(Signing *signing, const HttpHeaders *head, const Bytes *body);
void sigv4_sign(const Signing *signing, HttpHeaders *head, const Bytes *body);
