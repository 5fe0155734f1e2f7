/* A fleet's rule is a session without a cgroup, whose one policy any number of cgroups share. Guarding one
 * more is then a single write to a map, and a reload reaches all of them at once. */
#pragma once

#include "guard/session_record.h"
#include "loader/policy_map.h"

/* The rule for pods that have not been identified yet. No config can give this name. */
#define POD_DEFAULT_RULE "unidentified pods"

/* A copy of the config whose rules are in the kernel. */
#define SAVED_CONFIG_PATH STATE_DIRECTORY "/config.json"

/* Saves `member` as a SESSION_KIND_MEMBER, and binds its cgroup to its rule's policy. If a pod's `rule` is
 * nullptr, the pod is only exempted from POD_DEFAULT_RULE. Returns -EBUSY for an attached cgroup. The caller
 * holds the pin lock, also for shared_policy_unset(). */
int shared_policy_set(const Pins *pins, Record *member);
/* Ends the session of `cgroup` if it is a member. */
void shared_policy_unset(const Pins *pins, uint64_t cgroup);

/* Ends each rule whose ID is not in `kept`, and its members. */
void shared_policy_remove_unused(const CgroupIds *kept);
/* Ends every rule and member, and removes the cgroup selector and the saved config. */
int shared_policy_end_all(Diagnostics *diagnostics);
