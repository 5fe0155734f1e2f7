/* Connects to a destination: resolves its name, checks each address against the policy, connects directly or
 * through an upstream proxy, and verifies its certificate. */
#pragma once

#include "proxy/destination.h"

typedef struct Connector Connector;

/* Called once, and never from within connector_start(). It must hand the stream over or close it. Without
 * a stream, `failure` says why. */
typedef void (*ConnectCallback)(void *owner, Stream *stream, const char *failure);

/* Unless `newest` is PROTOCOL_NONE, also makes the TLS handshake, and offers the protocols up to that one.
 * The result is valid until `done` is called. */
Connector *connector_start(Destination *destination, Traffic traffic, Protocol newest, ConnectCallback done,
                           void *owner);
/* Frees the connector without calling `done`. Does nothing if it is NULL. */
void connector_cancel(Connector *connector);
