/* The outputs of a `run` session's events: the --events file, and the refusals that it prints on exit. */
#pragma once

#include "events/dispatcher.h"

typedef struct {
    EventSink sink; /* where the session reports */
    EventDispatcher dispatcher;
    char *session;
    char *path; /* the resolved path of the --events file if that is a regular file, else nullptr */
    int fd, write_error;
    Strings refusals;
    size_t omitted_count;
} SessionSummary;

/* Gives the session a random name. `path` is nullptr without --events. *summary must not move afterwards. */
int session_summary_open(SessionSummary *summary, const char *path, Diagnostics *diagnostics);
/* Prints each distinct refusal once, and nothing if there was none. */
void session_summary_print(const SessionSummary *summary);
