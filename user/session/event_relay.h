/* A child of `run` that calls run_guard_relay() and run_guard_finish(). It stays root if the caller is. */
#pragma once

#include "session/run_guard.h"

typedef struct {
    int channel;
} EventRelay;

/* Forks, and calls run_guard_release() in the caller. */
int event_relay_start(RunGuard *guard, EventRelay *ret);
/* Tells the child that the command has ended, and waits until it has printed its summary. */
void event_relay_finish(const EventRelay *relay);
