/* Runs a blocking name look-up on a thread of its own. libuv's pool runs only two at a time, so two that
 * time out would delay all others. Past 256 threads, tasks wait in a queue. Call from one thread only. */
#pragma once

#include <uv.h>

/* Calls run(context) on another thread, and then on_done(context) from `loop`. If no thread can be
 * created, `run` is skipped, so `context` must start out as a failure. Returns -errno, and calls neither,
 * if the task cannot be queued. */
[[nodiscard]] int lookup_thread_submit(uv_loop_t *loop, void (*run)(void *context),
                                       void (*on_done)(void *context), void *context);
