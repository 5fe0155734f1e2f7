/* What `daemon --config` adds: rules, the workloads that they select, events on standard output, and probes.
 */
#pragma once

#include "base/diagnostics.h"

typedef struct Fleet Fleet;

/* Starts the service on the event loop. `listen_address` can be nullptr. Returns -EINVAL for an invalid
 * config; a kernel that cannot enforce only leaves the fleet not ready. *ret is never freed. */
int fleet_new(const char *config_path, const char *listen_address, Diagnostics *diagnostics, Fleet **ret);
/* Flushes standard output, and removes the guard if the daemon's DaemonSet has been deleted. */
int fleet_finish(Fleet *fleet, Diagnostics *diagnostics);
