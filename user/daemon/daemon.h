/* The root daemon. It logs the kernel's events, reloads policies whose files change, removes abandoned
 * sessions and, with a config, guards a fleet. It holds no secret: short-lived children read users' settings.
 */
#pragma once

#include "base/diagnostics.h"

typedef struct {
    bool until_idle;             /* also exit once no cgroup has been guarded for a minute */
    const char *config, *listen; /* the arguments of fleet_new(); `config` is nullptr for no fleet */
} DaemonOptions;

/* Runs until SIGTERM or SIGINT. Returns -EINVAL for an invalid config. The caller must then exit, which
 * releases the daemon's memory and descriptors. */
int daemon_run(const DaemonOptions *options, Diagnostics *diagnostics);
