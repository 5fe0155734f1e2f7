/* Moves events from the kernel's ring, and from the supervisors' FIFO, into the log. The daemon does so
 * continuously, and a command that needs a complete log does so first. */
#pragma once

#include "loader/pins.h"

typedef struct EventCollector EventCollector;

/* `pins` must have open maps, and outlive the collector. */
int event_collector_new(const Pins *pins, EventCollector **ret);
void event_collector_free(EventCollector *collector);
DEFINE_AUTO(EventCollector *, event_collector_free)

/* Logs the queued events. Kernel events that cannot be written are counted as dropped. */
int event_collector_run(EventCollector *collector);
/* Runs a temporary collector, and logs new recursion misses. Does nothing if no programs are loaded. */
int event_collector_once(const Pins *pins);
/* Opens the pins, whose lock the caller must not hold, and calls event_collector_once(). */
int event_collector_now(Diagnostics *diagnostics);
