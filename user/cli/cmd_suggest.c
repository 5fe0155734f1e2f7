#include <fcntl.h>

#include "analysis/settings_proposal.h"
#include "cli/commands.h"
#include "events/log_file.h"
#include "guard/event_collector.h"

typedef struct {
    Masks masks;
    cJSON *proposal;
    Diagnostics *diagnostics;
    Map seen;
    size_t event_count;
} Suggestion;

static void on_event(void *context, const Event *event)
{
    Suggestion *suggestion = context;
    suggestion->event_count++;
    if ((streq(event->action, "audit") || streq(event->action, "deny")) && !streq(event->kind, "settings") &&
        map_add(&suggestion->seen, bytes_read_be((Bytes){event->kind, strnlen(event->kind, 8)}),
                bytes_from_string(event->target)))
        proposal_allow(&suggestion->masks, event, suggestion->proposal, suggestion->diagnostics);
}

static int read_events(const char *path, Suggestion *suggestion, Diagnostics *diagnostics)
{
    AUTO(log_reader_close) LogReader reader = LOG_READER_CLOSED;
    const EventSink sink = {.report = on_event, .context = suggestion, .wants_all = true};
    if (path) {
        reader.fd = negative_errno(streq(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC));
        TRY(reader.fd);
        return log_read_file(&reader, &sink);
    }
    if (geteuid() != 0)
        return diagnostics_set_error(diagnostics, -EPERM,
                                     "the event log is root's; name a file with --events");
    TRY(event_collector_now(diagnostics));
    TRY(log_reader_open(true, &reader));
    return log_reader_read(&reader, &sink);
}

static int suggest(Options *options, cJSON *proposal, Diagnostics *diagnostics)
{
    AUTO(policy_free) Policy *policy = NULL;
    TRY(load_policy(options, diagnostics, &policy));

    Suggestion suggestion = {.masks.policy = policy, .proposal = proposal, .diagnostics = diagnostics};
    const char *name = options->events ? options->events : LOG_DIRECTORY;
    int r = read_events(options->events, &suggestion, diagnostics);
    map_clear(&suggestion.seen);
    TRY_OR(diagnostics, r, "cannot read %s", name);
    if (suggestion.event_count == 0)
        diagnostics_add_warning(diagnostics, "%s holds no event", name);
    return 0;
}

int command_suggest(Options *options, Diagnostics *diagnostics)
{
    AUTO(cJSON_Delete) cJSON *proposal = check_alloc(cJSON_Parse("{\"sandbox\": {}}"));
    if (suggest(options, proposal, diagnostics) < 0)
        return EXIT_BAD_INPUT;
    print_report(proposal, NULL);
    return EXIT_SUCCESS;
}
