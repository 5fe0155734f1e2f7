/* The life cycle of a session in the kernel guard. A function that takes no Pins acquires the pin lock
 * itself. */
#pragma once

#include "guard/builtin_rules.h"
#include "loader/pins.h"
#include "os/cgroup.h"

typedef struct {
    const PolicyOptions *options; /* from which the policy was loaded */
    const char *name;             /* nullptr for the cgroup's path */
    const char *events_file;
    SessionKind kind; /* any but SESSION_KIND_MEMBER */
    bool audit;
    bool masks; /* a supervisor takes secrets from this process's environment */
} GuardOptions;

/* Loads the programs and starts the daemon if necessary, and replaces any policy that the cgroup has. After a
 * failure, nothing has changed. */
int guard_start(const Cgroup *cgroup, const Policy *policy, const GuardOptions *options,
                Diagnostics *diagnostics);
/* The client's half of guard_start() for SESSION_KIND_USER_RUN. See builtin_rules_derive() for *ret. */
int guard_complete(const Policy *policy, const GuardOptions *options, Diagnostics *diagnostics,
                   GuardRules *ret);
/* The session worker's half: binds `rules`, which user `owner` has sent. */
int guard_start_for_user(const Cgroup *cgroup, const char *name, const GuardRules *rules, uid_t owner,
                         Diagnostics *diagnostics);
/* Loads the session's settings again. A failure keeps the previous policy, and logs an event. */
int guard_reload(uint64_t id, Diagnostics *diagnostics);

/* Fails if the fleet rule `name` cannot enforce `policy`. */
int guard_check_rule(const Policy *policy, const char *name, bool audit, Diagnostics *diagnostics);
/* Returns -EBUSY if a fleet rule guards the cgroup. */
int guard_check_own(const Pins *pins, const Cgroup *cgroup, Diagnostics *diagnostics);

/* Removes the session's policy, supervisor and record. Returns false if it had no policy. */
bool guard_end(const Pins *pins, uint64_t id);
/* Ends the sessions whose cgroup or `run` process is gone, and returns how many remain. */
size_t guard_remove_stale(const Pins *pins);
/* Calls guard_remove_stale(), and unloads the programs if no session remains. */
void guard_unload_if_idle(const Pins *pins);
