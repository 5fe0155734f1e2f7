/* Sends one request to its host over a connection of either HTTP version, and retries where that is safe. */
#pragma once

#include "proxy/destination.h"
#include "proxy/http/message.h"

/* Returns the request's sink. Nothing is sent before the host is verified. Of `response`, only
 * `throttle` is ever called from within the request's operations. */
MessageSink upstream_new(const Route *route, MessageSink response);

/* After a 101 response, transfers ownership of the connection. The request must still be released. */
Stream *upstream_take_stream(MessageSink request);
