/* An HTTP/2 connection, toward a client or a host. Each of its streams takes one message to send, as a
 * MessageSink, and gives the one that it receives to another sink. */
#pragma once

#include "proxy/http/http2_handler.h"
#include "proxy/transport/stream.h"

/* Takes ownership of `stream`. The result is valid until handler->closed() is called. */
Http2 *http2_new(Streams *streams, Stream *stream, const Http2Handler *handler, void *owner);

/* The rest is for connections toward a host. */
bool http2_has_room(const Http2 *http2);
/* Opens a stream, and returns the sink for its request, which the caller releases. Needs http2_has_room(). */
MessageSink http2_request(Http2 *http2, MessageSink response);
/* Sends GOAWAY if no stream has been open for `idle_ms`. */
void http2_expire(Http2 *http2, uint64_t idle_ms);
