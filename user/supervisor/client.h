/* Starts, updates and stops the supervisor of an attached session. That process runs in a sibling of the
 * session's cgroup, so the policies of their common ancestors apply to it too. If it dies, redirected
 * connections are refused. The caller holds the pin lock, unless a function says otherwise. */
#pragma once

#include "ipc/sandbox_protocol.h"
#include "supervisor/redirect_listener.h"
#include "supervisor/state_paths.h"

typedef struct {
    const char *name; /* for events */
    const char *user; /* for the supervisor to run as, or nullptr */
} SupervisedSession;

/* With `masks`, the masked variables of this process's environment count. */
bool supervisor_is_needed(const Policy *policy, bool masks);

/* Starts one in addition to any that the session has. The caller frees *ret_name. */
int supervisor_start(const Cgroup *cgroup, const SupervisedSession *session, const Policy *policy, bool masks,
                     Diagnostics *diagnostics, char **ret_name);
/* Sends policy->texts, and waits for the reply. It needs no lock. Returns -ESRCH, with no message, if the
 * supervisor is not running; -ETIMEDOUT after 10 seconds; or the error with which it rejected the settings.
 */
int supervisor_send_settings(const char *name, const Policy *policy, Diagnostics *diagnostics);
/* Returns a socket that is connected to it, or -errno if it is not running. */
int supervisor_connect(const char *name);
/* `cgroup` is the directory of the cgroup that it serves. Does nothing if `name` is nullptr. */
void supervisor_stop(const char *cgroup, const char *name);
/* Stops each supervisor of the session, also of a killed attach, except `kept`, which can be nullptr. */
void supervisor_stop_others(const Cgroup *cgroup, const char *kept);
/* Removes the sentinels and trust files that a session keeps from one supervisor to the next. */
void supervisor_remove_state(uint64_t cgroup);
