/* Turns recursion misses of the kernel programs into events. */
#pragma once

/* Logs an event if there are misses and their count has changed since any process last logged it. If the
 * log cannot be written, the next call tries again. */
void misses_log_new(void);
