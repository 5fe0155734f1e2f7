/* The callbacks through which an HTTP/2 connection reports to its owner. */
#pragma once

#include "proxy/http/message.h"

typedef struct Http2 Http2;

typedef struct {
    /* Toward a client: a request begins, whose response goes to `h2_stream`. Returns the request's sink,
     * which is released when the stream closes. NULL toward a host. */
    MessageSink (*opened)(void *owner, MessageSink h2_stream);
    void (*malformed)(void *owner, const char *reason);
    /* Every stream has been closed, and the connection is freed after this. */
    void (*closed)(void *owner);
} Http2Handler;
