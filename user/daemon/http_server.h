/* The HTTP server for probes and Prometheus. It answers one GET or HEAD request on each connection, and never
 * waits for a client. With HTTP_MAX_CLIENTS connections open, a new one replaces the oldest. */
#pragma once

#include <llhttp.h>

#include "base/bytes.h"
#include "base/diagnostics.h"
#include "daemon/event_loop.h"

constexpr int HTTP_MAX_CLIENTS = 32;

typedef struct {
    struct HttpServer *server;
    uint64_t sequence; /* in order of arrival; 0 for an unused entry */
    int fd;
    EventSource source;
    llhttp_t parser;
    Buffer target;
} HttpClient;

/* The owner sets the first two fields, and zeroes the rest. */
typedef struct HttpServer {
    /* Appends the response for `path` to `body`, and returns its status code. */
    unsigned (*handle_request)(void *context, Bytes path, Buffer *body);
    void *context;
    int listener_fd;
    EventSource source;
    uint64_t accepted_count;
    HttpClient clients[HTTP_MAX_CLIENTS];
} HttpServer;

/* `address` is ADDRESS:PORT; returns -EINVAL if it is not. */
int http_server_open(HttpServer *server, const char *address, Diagnostics *diagnostics);
