/* Binds policies to cgroups in the pinned maps. The caller holds the pin lock. */
#pragma once

#include "loader/pins.h"
#include "loader/rule_labels.h"
#include "os/cgroup.h"

/* Set in the ID of a fleet rule, which has a policy for cgroups to share, and no cgroup. */
#define RULE_ID_BIT (1ULL << 63)

typedef struct {
    const PathRuleTree *paths;
    Labels *labels;    /* those of the previous policy, if any; they are updated */
    uint16_t flags;    /* SESSION_* */
    bool by_name_only; /* the rules are for another mount namespace, so no inode is probed */
    uid_t owner;       /* with SESSION_OF_USER */
    /* Optional. Called once the labels are final, and before any event can refer to them. */
    int (*prepare)(void *context);
    void *context;
} PolicyBinding;

/* Swaps the cgroup's policy atomically. After a failure, the previous one is still in force. */
int policy_map_bind(const Pins *pins, const Cgroup *cgroup, const PolicyBinding *binding,
                    Diagnostics *diagnostics);
/* Binds the policy of `owner`, or none if that is 0, with the additional MODE_* bits in `mode`. */
int policy_map_bind_shared(const Pins *pins, uint64_t cgroup, uint64_t owner, uint32_t mode);
/* Returns the message for an error of policy_map_bind_shared(). */
const char *policy_map_describe_error(int error);
/* Returns false if the cgroup had no policy. */
bool policy_map_remove(const Pins *pins, uint64_t cgroup);

/* Returns -ENOENT if the cgroup has no policy. */
int policy_map_lookup(const Pins *pins, uint64_t cgroup, struct session *ret);
/* Returns the ID of the rule whose policy the cgroup shares, or 0. */
uint64_t policy_map_get_owner(const Pins *pins, uint64_t cgroup);

typedef VEC(uint64_t) CgroupIds;
/* Appends the ID of each session, rules included. */
void policy_map_list(const Pins *pins, CgroupIds *into);
