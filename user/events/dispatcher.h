/* Routes events: each passes the stages in order, and then goes to every sink. A filter or an aggregator is
 * one more stage, and an output format is one more sink. The dispatchers are
 *
 *     LogWriter         kernel ring, FIFO and log_event()  ->  the event log
 *     EventFifoWriter   a detached supervisor              ->  the FIFO
 *     log_relay_session the event log                      ->  the summary of `run`, or a daemon client
 *     SessionSummary    the supervisor and relay of `run`  ->  the --events file, and the exit summary
 */
#pragma once

#include "events/event.h"

typedef struct {
    /* Returns false to drop the event. It can change *event, which is a copy. */
    bool (*process)(void *context, Event *event);
    void *context;
} EventStage;

/* Initialise the entries that it has, and leave the others zero. It owns nothing. */
typedef struct {
    EventStage stages[3];
    EventSink sinks[3];
} EventDispatcher;

void event_dispatch(const EventDispatcher *dispatcher, Event event);
/* Returns a sink that dispatches its events. `dispatcher` must outlive it. */
EventSink event_dispatcher_get_input(EventDispatcher *dispatcher);
