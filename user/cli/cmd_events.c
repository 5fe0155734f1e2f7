#include <poll.h>

#include "cli/commands.h"
#include "events/log_file.h"
#include "guard/event_collector.h"

static void print_event(void *context, const Event *event)
{
    const Options *options = context;
    AUTO(buffer_clear) Buffer line = {};
    if (options->json) {
        event_write(event, &line);
        (void)fputs(line.data, stdout);
        return;
    }
    AUTO(free) char *description = event_describe(event);
    if (event->pid)
        buffer_format(&line, "%s[%u] uid %u  ", event->exe ? event->exe : "", event->pid, event->uid);
    print_line(stdout, "%s  %s  %s%s", event->time, event->session, buffer_bytes(&line).data, description);
}

static int print_events(Options *options, Diagnostics *diagnostics)
{
    constexpr int COLLECT_INTERVAL_MS = 500; /* without a daemon, nothing else moves events into the log */
    AUTO(log_reader_close) LogReader reader = LOG_READER_CLOSED;
    TRY(event_collector_now(diagnostics));
    TRY_OR(diagnostics, log_reader_open(/* from_start= */ true, &reader), "cannot read " LOG_DIRECTORY);
    for (;;) {
        int r = log_reader_read(&reader, &(EventSink){.report = print_event, .context = options});
        if (r == -EPROTO)
            return diagnostics_set_error(
                diagnostics, r, "a later credguard wrote the log in " LOG_DIRECTORY "; use that one");
        TRY_OR(diagnostics, r, "cannot read " LOG_DIRECTORY);
        if (!options->follow || fflush(stdout) != 0)
            return 0;
        if (poll(&(struct pollfd){.fd = reader.changes, .events = POLLIN}, 1, COLLECT_INTERVAL_MS) == 0)
            TRY(event_collector_now(diagnostics));
    }
}

int command_events(Options *options, Diagnostics *diagnostics)
{
    return print_events(options, diagnostics) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
