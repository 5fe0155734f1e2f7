/* The kernel guard of an unprivileged `run`, through the daemon's session worker. The daemon reads none of
 * the user's files, so the client watches the settings, links and mounts, and sends new rules. */
#pragma once

#include "events/session_summary.h"
#include "guard/guard.h"

typedef struct DaemonClient DaemonClient;

/* Sets summary->session to the name that the worker chose. *ret_entry is for
 * cgroup_enter(). Returns -ESRCH, with no message, if no daemon accepts requests. */
int daemon_request_session(const Policy *policy, const GuardOptions *options, SessionSummary *summary,
                           Diagnostics *diagnostics, int *ret_entry, DaemonClient **ret);
/* Reports the session's events to the summary, and reloads the policy, until `fd` is readable. */
void daemon_client_relay(DaemonClient *client, int fd);
/* Ends the session, and reports its last events. */
void daemon_client_finish(DaemonClient *client);
void daemon_client_free(DaemonClient *client);
DEFINE_AUTO(DaemonClient *, daemon_client_free)
