#include "daemon/event_loop.h"

#include "base/alloc.h"
#include "os/process.h"

static uv_loop_t loop;
static uv_prepare_t clock_update;
static int loop_result;

/* Callbacks can block, and libuv would compute its poll timeout from the time before they ran. Updating the
 * time within a callback instead would let slow timers run in turn forever, and starve the descriptors. */
static void update_clock(uv_prepare_t *handle)
{
    uv_update_time(handle->loop);
}

int event_loop_open(void)
{
    TRY(uv_loop_init(&loop));
    uv_prepare_init(&loop, &clock_update);
    return uv_prepare_start(&clock_update, update_clock);
}

int event_loop_run(void)
{
    uv_run(&loop, UV_RUN_DEFAULT);
    return loop_result;
}

void event_loop_stop(int result)
{
    if (loop_result == 0)
        loop_result = result;
    uv_stop(&loop);
}

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

static void on_ready(uv_poll_t *poll, [[maybe_unused]] int status, [[maybe_unused]] int events)
{
    const EventSource *source = poll->data;
    source->callback(source->context);
}

int event_source_watch(EventSource *source, int fd, int events)
{
    event_source_unwatch(source);
    TRY(fd);
    AUTO(free) uv_poll_t *poll = NEW(uv_poll_t);
    TRY(uv_poll_init(&loop, poll, fd));
    poll->data = source;
    source->poll = TAKE(poll);
    source->events = events;
    return uv_poll_start(source->poll, events, on_ready);
}

void event_source_unwatch(EventSource *source)
{
    if (source->poll)
        uv_close((uv_handle_t *)TAKE(source->poll), free_handle);
}

static void start_timer(EventSource *source, uv_timer_cb callback, int delay_ms)
{
    if (!source->timer.data)
        uv_timer_init(&loop, &source->timer);
    source->timer.data = source;
    /* The timeout counts from the loop's cached time. With 0, the timer could run again before any poll. */
    uint64_t lag_ms = uv_hrtime() / 1000000 - uv_now(&loop);
    uv_timer_start(&source->timer, callback, lag_ms + (uint64_t)delay_ms + 1, 0);
}

static void on_deadline(uv_timer_t *timer)
{
    const EventSource *source = timer->data;
    source->callback(source->context);
}

void event_source_schedule(EventSource *source, int64_t deadline_ms)
{
    if (deadline_ms)
        start_timer(source, on_deadline, clock_get_timeout(deadline_ms));
    else if (source->timer.data)
        uv_timer_stop(&source->timer);
}

static void on_pause_end(uv_timer_t *timer)
{
    const EventSource *source = timer->data;
    if (source->poll)
        uv_poll_start(source->poll, source->events, on_ready);
}

void event_source_pause(EventSource *source, int duration_ms)
{
    if (source->poll)
        uv_poll_stop(source->poll);
    start_timer(source, on_pause_end, duration_ms);
}
