/* The FIFO through which detached supervisors, which cannot write the event log, send their events to the
 * event collector. */
#pragma once

#include "base/map.h"
#include "events/dispatcher.h"

/* Creates the FIFO if it is absent, and returns a non-blocking descriptor for reading and writing. */
int event_fifo_open(void);
/* Reports the queued events to `sink`. The caller holds the log's lock. */
void event_fifo_read(int fd, const EventSink *sink);

typedef struct {
    EventSink sink; /* where the supervisor reports */
    EventDispatcher dispatcher;
    int fd;
    Event origin;
    size_t dropped_count;
    Map recent_events;
    int64_t recent_events_expiry_ms;
} EventFifoWriter;

/* Each event gets the session, pod, namespace and container of `origin`, whose strings are borrowed. Repeats
 * of an injection or a scrub are dropped for a minute. *writer must not move afterwards. */
int event_fifo_writer_open(EventFifoWriter *writer, Event origin);
