/* Serves HTTP to a client in the session. */
#pragma once

#include "proxy/destination.h"

/* Both take ownership of `stream`. http_server_start() serves HTTP/1, unless ALPN selects HTTP/2. */
void http_server_start(Destination *destination, Stream *stream);
void http_server_start_http2(Destination *destination, Stream *stream);

/* Writes a 502 response with `cause` to a plain HTTP/1 client. */
void http_server_write_refusal(const Destination *destination, Stream *stream, const char *cause);
