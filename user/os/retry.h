/* Schedules another attempt of an operation that failed, with exponential backoff. */
#pragma once

#include <stdint.h>

/* Zero-initialise it, and zero it again after a success. */
typedef struct {
    int delay_ms;
} Backoff;

/* Returns the time of the next attempt, on the clock of clock_milliseconds(). The delay starts at
 * half a second, and doubles with each call up to 30 seconds. */
int64_t backoff_schedule(Backoff *backoff);

/* Whether the same operation on the same input can succeed later. `error` is a negative errno. */
bool error_is_transient(int error);
