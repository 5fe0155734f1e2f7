/* The daemon's libuv loop. A process has only one, and a forked child must not call these functions: it
 * shares the epoll instance with its parent. */
#pragma once

#include <uv.h>

#include "base/macro.h"

/* Calls `callback` when its descriptor is ready or its deadline is reached. The owner sets the first two
 * fields and zeroes the rest. It must not move or be freed. */
typedef struct {
    void (*callback)(void *context);
    void *context;
    uv_timer_t timer;
    uv_poll_t *poll;
    int events;
} EventSource;

int event_loop_open(void);
/* Runs callbacks until one calls event_loop_stop(), and returns the first `result` that is an error, or 0. */
int event_loop_run(void);
void event_loop_stop(int result);

/* Replaces the source's descriptor, which becomes non-blocking. `events` are UV_READABLE and the like. A
 * negative `fd` is returned as it is. */
int event_source_watch(EventSource *source, int fd, int events);
/* Call this before closing the descriptor: epoll keeps reporting it while a child has a copy. */
void event_source_unwatch(EventSource *source);
/* Replaces the source's deadline, by clock_milliseconds(). 0 cancels it. */
void event_source_schedule(EventSource *source, int64_t deadline_ms);
/* Ignores the descriptor for `duration_ms`. A source that is paused cannot also have a deadline. */
void event_source_pause(EventSource *source, int duration_ms);

/* How long to pause a listener after accept() fails, since the connection stays in its queue. */
constexpr int ACCEPT_RETRY_MS = 100;
