#include "events/fifo.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "events/log_file.h"
#include "os/process.h"

static constexpr int REPEAT_INTERVAL_MS = 60000;

int event_fifo_open(void)
{
    const char *path = state_get_path(STATE_DIRECTORY "/inbox");
    (void)mkfifo(path, 0600);
    int fd = negative_errno(open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC));
    (void)fcntl(fd, F_SETPIPE_SZ, (int)MIB);
    return fd;
}

void event_fifo_read(int fd, const EventSink *sink)
{
    AUTO(buffer_clear) Buffer text = {};
    int queued_size = 0;
    if (ioctl(fd, FIONREAD, &queued_size) < 0 || queued_size == 0)
        return;
    ssize_t size = read(fd, buffer_reserve(&text, (size_t)queued_size), (size_t)queued_size);
    buffer_commit(&text, size > 0 ? (size_t)size : 0);
    /* A supervisor handles untrusted input, so its lines are parsed, and never copied to the log. */
    for (Bytes rest = buffer_bytes(&text); rest.len > 0;)
        (void)log_parse_line(bytes_split_next(&rest, '\n'), sink);
}

static bool drop_repeats(void *context, Event *event)
{
    EventFifoWriter *writer = context;
    if (streq(event->action, "deny"))
        return true;
    int64_t now = clock_milliseconds();
    if (now >= writer->recent_events_expiry_ms) {
        map_clear(&writer->recent_events);
        writer->recent_events_expiry_ms = now + REPEAT_INTERVAL_MS;
    }
    AUTO(free) char *key = xasprintf("%s %s %s", event->action, event->target, event->rule);
    return map_add(&writer->recent_events, 0, bytes_from_string(key));
}

static bool write_line(const EventFifoWriter *writer, Event event)
{
    AUTO(buffer_clear) Buffer line = {};
    event.session = writer->origin.session;
    event.pod = writer->origin.pod;
    event.namespace = writer->origin.namespace;
    event.container = writer->origin.container;
    event_write(&event, &line);
    return line.len <= PIPE_BUF && write(writer->fd, line.data, line.len) > 0;
}

static void write_event(void *context, const Event *event)
{
    EventFifoWriter *writer = context;
    if (writer->dropped_count > 0) {
        AUTO(free) char *cause = xasprintf("%zu of its events were dropped", writer->dropped_count);
        if (write_line(writer,
                       (Event){.action = "deny", .kind = "net", .target = "the proxy", .rule = cause}))
            writer->dropped_count = 0;
    }
    writer->dropped_count += !write_line(writer, *event);
}

int event_fifo_writer_open(EventFifoWriter *writer, Event origin)
{
    *writer = (EventFifoWriter){
        .dispatcher.stages = {{.process = drop_repeats, .context = writer}},
        .dispatcher.sinks = {{.report = write_event, .context = writer, .wants_all = true}},
        .origin = origin,
    };
    writer->sink = event_dispatcher_get_input(&writer->dispatcher);
    TRY(writer->fd = event_fifo_open());
    return 0;
}
