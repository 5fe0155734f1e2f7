/* Swaps sentinels for secrets in a request: only toward a secret's own hosts, and only in credential
 * headers or where its injectFields and injectIn say. */
#pragma once

#include "proxy/destination.h"
#include "proxy/http/message.h"

/* Returns whether `secret` may be used on `route`, and reports an "inject" or a "deny" event. */
bool inject_permits(const Route *route, const Secret *secret);

/* Replaces the permitted sentinels in the request's fields and target, and reports each sentinel. */
void inject_head(const Route *route, HttpHeaders *head);

/* How much of a request's body may be held back to look for a credential; 0 when it streams. */
size_t inject_body_limit(const Route *route, const HttpHeaders *head);
/* Appends `body` to *out with its permitted sentinels replaced. If it has no sentinel, just returns false. */
bool inject_body(const Route *route, const HttpHeaders *head, Bytes body, Buffer *out);

/* Reports the first sentinel in `bytes`, a part of a streamed body, in which nothing is replaced. */
void report_unreplaced_sentinel(const Route *route, Bytes bytes);

/* Reports a "scrub" event. Does nothing if `secret` is NULL. */
void report_scrubbed(const Destination *destination, const Secret *secret);
