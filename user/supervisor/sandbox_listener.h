/* The connection source of `run`: the sandbox's PID 1 hands over each connection, and reports its end. */
#pragma once

#include <sys/signalfd.h>

#include "supervisor/supervisor.h"

/* The signals that are forwarded to the command. The caller blocks them before it forks. */
void get_forwarded_signals(sigset_t *ret);
bool is_signal_forwarded(const struct signalfd_siginfo *signal);

/* Waits for the sandbox at `channel`, writes its trust files, confines the process, starts the command, and
 * serves it. Returns its wait status, or -errno. */
int sandbox_listener_run(Supervisor *supervisor, int channel, Diagnostics *diagnostics);
