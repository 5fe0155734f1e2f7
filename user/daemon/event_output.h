/* Writes events to the daemon's standard output without ever blocking. Lines that the reader has not
 * taken are queued; when the queue is full, new lines are dropped and counted. */
#pragma once

#include "base/bytes.h"

typedef struct {
    Buffer queue;
    size_t dropped_count, reported_count;
} Output;

/* Makes standard output and standard error non-blocking. */
void output_open(void);
/* `lines` ends with a newline. */
void output_add(Output *output, Bytes lines);
/* Writes as much of the queue as the reader accepts now. */
void output_flush(Output *output);
/* Writes the queue, and gives up when the reader accepts nothing for `timeout_ms`. */
void output_drain(Output *output, int timeout_ms);
/* Appends the count of dropped lines, in Prometheus text format. */
void output_write_metrics(const Output *output, Buffer *into);
