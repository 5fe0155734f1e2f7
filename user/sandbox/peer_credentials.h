/* Makes SO_PEERCRED and SO_PEERPIDFD name the client, although the broker has made its connect().
 *
 * The kernel records the process that calls connect(), and keeps its ID after it has exited. So each
 * connection to a Unix socket of the session is made by a short-lived helper process, and the broker maps the
 * helper's ID to the client's when the server asks. The client cannot make the call itself: it could change
 * the address or the descriptor after the check, and reach a socket of the host. */
#pragma once

#include <sys/socket.h>

#include "sandbox/caller.h"

#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77
#endif

/* Both are lock-free. The helper calls the first before its connect(), and its parent the second. */
void peer_credentials_add_helper(pid_t helper_pid, pid_t client_pid);
void peer_credentials_mark_reaped(pid_t helper_pid);

/* Handles getsockopt() for those two options. See CALL_CONTINUE for the result. */
int peer_credentials_handle(const Caller *caller);
