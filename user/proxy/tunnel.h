/* Passes bytes both ways between two streams, until both have ended. */
#pragma once

#include "proxy/destination.h"

/* Takes ownership of both streams. If `is_websocket`, the host has been sent a secret: its frames are
 * scrubbed. */
void tunnel_start(Destination *destination, Stream *client, Stream *host, bool is_websocket);
