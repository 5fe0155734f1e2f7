/* The config that is in force, and its rules' policies in the kernel. */
#pragma once

#include "fleet/config.h"
#include "policy/policy_watcher.h"

/* The owner sets the first three fields, and zeroes the rest. */
typedef struct {
    char *path; /* of the config; absolute */
    uint64_t root_cgroup_id;
    PolicyWatcher watcher; /* its last_error says why the newest config is not in force */
    FleetConfig config;
    bool loaded, has_pod_default;
    bool restored; /* by rule_set_restore(), and not reloaded since */
} RuleSet;

/* Reads and watches the config and its settings files, and changes no policy unless all are valid. Returns
 * -EINVAL if one is invalid, and -EIO for any other failure. */
int rule_set_reload(RuleSet *rules, Diagnostics *diagnostics);
/* Schedules a retry if `result` is negative. Logs a new error as an event, and clears a repeated one from
 * `diagnostics`. */
void rule_set_finish_reload(RuleSet *rules, int result, Diagnostics *diagnostics);
/* Adopts the rules that an earlier daemon left in the kernel, and changes nothing there. Fails if there are
 * none, or if their config was not saved. */
int rule_set_restore(RuleSet *rules);
/* Removes from the kernel each rule that the config no longer has. */
void rule_set_remove_unused(const RuleSet *rules);
bool rule_set_selects_pods(const RuleSet *rules);
