/* `run --publish`: carries connections from the host's loopback to the session's. */
#pragma once

#include "base/diagnostics.h"

typedef struct {
    int listener;  /* the host's */
    uint16_t port; /* the session's */
} PublishedPort;

typedef VEC(PublishedPort) PublishedPorts;

/* Listens, in the host's network namespace. `text` is PORT, or HOST_PORT:PORT. */
int port_forward_listen(const char *text, Diagnostics *diagnostics, PublishedPorts *into);
/* Starts the forwarding threads, in the session's network namespace. `ports` must outlive them. */
int port_forward_start(const PublishedPorts *ports);
