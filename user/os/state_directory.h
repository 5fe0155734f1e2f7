/* Where root keeps the state of the kernel guard. Sessions cannot read it, and a reboot empties it. */
#pragma once

#define STATE_DIRECTORY "/run/credguard"

/* The CA bundles of attached sessions. Unlike the rest of the state, sessions can read this. */
#define TRUST_DIRECTORY "/run/credguard-trust"

/* The event log, and the trace of detached processes. Sessions cannot read it either. */
#define LOG_DIRECTORY "/var/log/credguard"
#define DEBUG_LOG_PATH LOG_DIRECTORY "/debug.log"

/* For unit tests: a directory to use in place of "/" for both. It is nullptr in credguard itself. */
extern const char *state_root;

/* Returns `path`, which is a constant in or below one of the two directories, prefixed with state_root. The
 * result stays valid, and the caller does not free it. Apply it once, where the path is used. */
const char *state_get_path(const char *path);
