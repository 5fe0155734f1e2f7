/* The threads of PID 1 that receive seccomp notifications, and dispatch each to the connect broker or the
 * file broker. A handler can block, so the pool grows whenever its last idle thread takes a call. */
#pragma once

/* Serves the seccomp listener `notifications` until no process uses its filter. Call once. */
int broker_threads_start(int notifications);
