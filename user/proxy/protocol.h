/* The table of handlers, one of which takes over each admitted connection. A new protocol is one more row. */
#pragma once

#include "proxy/destination.h"
#include "proxy/protocol_detect.h"

constexpr uint16_t HTTPS_PORT = 443;

typedef struct {
    Destination *destination;
    DetectedProtocol protocol;
    Stream *client;
    Stream *host;       /* never NULL for a handler with `needs_host` */
    Buffer first_bytes; /* what has been read from `client` */
} ProtocolConnection;

typedef struct {
    bool (*matches)(const Destination *destination, DetectedProtocol protocol);
    bool needs_host; /* the dispatcher connects to the destination before it calls start() */
    /* TAKEs the streams that it keeps, and returns NULL. On failure it takes none, and returns the reason. */
    const char *(*start)(ProtocolConnection *connection);
} ProtocolHandler;

/* Returns the first handler that matches, or else the one that tunnels the bytes unchanged. */
const ProtocolHandler *protocol_find_handler(const Destination *destination, DetectedProtocol protocol);
