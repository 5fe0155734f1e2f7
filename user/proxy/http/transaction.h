/* One request and its response, apart from any wire format: checks the request, swaps its credentials,
 * signs it, and has what comes back scrubbed. */
#pragma once

#include "proxy/http/inject.h"

/* Returns the request's sink, which can be released at any time, also from a callback of `client`. The
 * response goes to `client`, which on failure gets an error response, or `fail` if it already has a head. */
MessageSink transaction_new(Route route, MessageSink client);

/* After a 101 response, transfers ownership of the connection to the host. */
Stream *transaction_take_stream(MessageSink request);

/* Fills the empty *head and *body with the proxy's own error response. */
void refusal_make(const Destination *destination, unsigned status, const char *cause, HttpHeaders *head,
                  Buffer *body);
