/* HTTP/1.1 connections toward a host. They are kept, and shared between the session's clients. */
#pragma once

#include "proxy/destination.h"
#include "proxy/http/message.h"

/* Takes ownership of the new connection `stream`, and returns the sink for the request. */
MessageSink http1_client_start(const Route *route, Stream *stream, MessageSink response);
/* Sets *ret to the sink of an idle connection, or returns false. The host may be closing that connection,
 * so a request that is not `repeatable` only gets one that has been idle briefly. */
bool http1_client_reuse(const Route *route, bool repeatable, MessageSink response, MessageSink *ret);

/* Adds the new connection `stream` to the pool as idle. */
void http1_client_keep(const Route *route, Stream *stream);

/* After a 101 response, transfers ownership of the connection. The request must still be released. */
Stream *http1_client_take_stream(MessageSink request);
