#include "events/session_summary.h"

#include <fcntl.h>

#include "os/file.h"
#include "policy/settings/preset.h"

static constexpr size_t MAX_SUMMARY_LINES = 10;

/* An event without a source was refused for lack of a rule, and its text already names the setting. */
static const char *get_remediation_hint(const Event *event)
{
    if (!event->source || streq(event->kind, "settings") || !streq(event->action, "deny") ||
        streq(event->kind, "env"))
        return "";
    if (streq(event->source, PRESET_NAME))
        return "; a mask in credentials.files, or filesystem.allowRead, would allow it";
    return *event->source == '/' ? "; removing that entry would allow it" : "";
}

static void write_to_file(void *context, const Event *event)
{
    SessionSummary *summary = context;
    AUTO(buffer_clear) Buffer line = {};
    Event named = *event;
    named.session = summary->session;
    event_write(&named, &line);
    int r = fd_write_all(summary->fd, buffer_bytes(&line));
    if (r < 0)
        summary->write_error = r;
}

static void add_refusal(void *context, const Event *event)
{
    SessionSummary *summary = context;
    if (!streq(event->action, "deny") && !streq(event->action, "audit"))
        return;
    AUTO(free) char *description = event_describe(event);
    AUTO(free) char *line = xasprintf("%s%s", description, get_remediation_hint(event));
    if (strings_contain(&summary->refusals, line))
        return;
    if (summary->refusals.len < MAX_SUMMARY_LINES)
        strings_append_owned(&summary->refusals, TAKE(line));
    else
        summary->omitted_count++;
}

int session_summary_open(SessionSummary *summary, const char *path, Diagnostics *diagnostics)
{
    *summary = (SessionSummary){
        .dispatcher.sinks = {{.report = add_refusal, .context = summary}},
        .session = xasprintf("run-%08x", arc4random()),
    };
    if (path) {
        summary->fd = negative_errno(open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0600));
        TRY_OR(diagnostics, summary->fd, "cannot open %s", path);
        summary->dispatcher.sinks[1] =
            (EventSink){.report = write_to_file, .context = summary, .wants_all = true};
        struct stat status;
        if (fstat(summary->fd, &status) == 0 && S_ISREG(status.st_mode))
            summary->path = path_resolve(path);
    }
    summary->sink = event_dispatcher_get_input(&summary->dispatcher);
    return 0;
}

void session_summary_print(const SessionSummary *summary)
{
    VEC_EACH(line, &summary->refusals)
        log_warning("%s", *line);
    if (summary->omitted_count > 0)
        log_warning("and %zu more; --events FILE records all", summary->omitted_count);
    if (summary->write_error)
        log_error("some events were not recorded: %s", strerror(-summary->write_error));
}
