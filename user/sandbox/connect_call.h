/* Makes one connect() for a caller, and keeps a blocking one as interruptible as the caller's own would be.
 */
#pragma once

#include <sys/socket.h>

#include "sandbox/caller.h"

typedef struct {
    int socket;
    const struct sockaddr *address;
    socklen_t address_size;
    bool has_session_peer; /* a Unix socket of the session's, which can ask who has connected */
} ConnectCall;

/* Installs the handler of the signal that interrupts connect(). Call it once, after the command is forked. */
int connect_call_init(void);

/* Returns the result for the caller. While connect() blocks, it returns within half a second once the caller
 * has been killed or has a signal to handle. */
int connect_call_make(const Caller *caller, const ConnectCall *call);
