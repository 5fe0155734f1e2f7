/* Makes the session's connections for it. It copies the address first and connects the socket itself,
 * so nothing can change between the check and the call.
 *
 * An admitted TCP connection is handed to the proxy. A Unix socket is reachable when the
 * session itself listens on it, or the policy allows it. */
#pragma once

#include "sandbox/caller.h"
#include "sandbox/spec.h"

/* Call once, before connect_broker_handle(). `channel` is the control socket to the supervisor. */
int connect_broker_init(const SandboxSpec *spec, int channel);
/* Handles connect(), getsockopt(), listen() and socketpair(). Thread-safe; it can block. See CALL_CONTINUE
 * for the result.
 */
int connect_broker_handle(const Caller *caller);

/* Sets the policy for the host's Unix sockets. `network` must stay valid until the next call. */
void broker_set_network(const Network *network);
