/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Which sessions guard a process. The policies of nested cgroups all apply. */
#include "bpf/lsm/guard.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

struct global_state shared;
const volatile bool has_cast = false, has_path_hooks = false, rename_has_flags = false,
                    setattr_has_idmap = false, uses_fmod_ret = false;

struct modes {
    __u64 unconditional, pod_default, pod_identified;
};

static long add_level(__u32 index, struct modes *modes)
{
    __u64 id = bpf_get_current_ancestor_cgroup_id((int)index + 1);
    const struct session *session = bpf_map_lookup_elem(&sessions, &id);
    __u32 mode = session ? session->mode : 0;
    modes->pod_default |= mode & MODE_POD_DEFAULT ? mode : 0;
    modes->unconditional |= mode & MODE_POD_DEFAULT ? 0 : mode;
    modes->pod_identified |= mode & MODE_POD_IDENTIFIED;
    return id == 0;
}

GLOBAL int get_ancestor_modes(void)
{
    struct modes modes = {};
    bpf_loop(MAX_CGROUP_LEVEL, add_level, &modes, 0);
    return (int)(modes.unconditional | (modes.pod_identified ? 0 : modes.pod_default));
}

GLOBAL int compute_mode(void)
{
    /* The generation is read first, so a concurrent change of `sessions` invalidates the stored mode. */
    __u64 cache_generation = *(volatile __u64 *)&shared.cache_generation, id = bpf_get_current_cgroup_id();
    __u64 mode = (__u32)get_ancestor_modes() % MODES;
    if (id != bpf_get_current_cgroup_id())
        return MODES - 1; /* it was moved meanwhile; evaluate_request() sees where it is now */
    shared.mode_cache[id % MODE_CACHE_SLOTS] = id ^ cache_generation ^ mode;
    return (int)mode;
}

static long try_slot(__u32 index, __u32 *ret)
{
    __u32 slot = bpf_get_smp_processor_id() + index;
    struct scratch *scratch = bpf_map_lookup_elem(&pool, &slot);
    if (!scratch || __sync_lock_test_and_set(&scratch->taken, 1))
        return 0;
    *ret = slot;
    return 1;
}

GLOBAL int pool_take(void)
{
    __u32 slot = ~0U;
    bpf_loop(POOL_SPARE, try_slot, &slot, 0);
    return (int)slot;
}

GLOBAL int rule_find(struct scratch *scratch, __u64 hash, __u32 node, __u32 kind, __u32 index)
{
    if (!scratch)
        return 0;
    void *policy = bpf_map_lookup_elem(&policies, &(__u32){scratch->slot});
    const union rule_value *value =
        policy ? bpf_map_lookup_elem(policy, &(struct rule_key){hash, node, (__u16)kind, (__u16)index})
               : NULL;
    if (!value)
        return 0;
    scratch->found = *value;
    return 1;
}

GLOBAL int session_enter(struct scratch *scratch)
{
    const struct session *session =
        scratch ? bpf_map_lookup_elem(&sessions, &(__u64){scratch->event.cgroup}) : NULL;
    /* One write binds a pod's own rule and exempts it from the pod default of its ancestor. */
    if (!session || (session->mode & MODE_POD_DEFAULT && get_ancestor_modes() & MODE_POD_IDENTIFIED))
        return 0;
    scratch->slot = session->slot;
    if (!rule_find(scratch, 0, 0, RULE_HEADER, 0))
        return 0;
    scratch->root = scratch->found.node;
    scratch->serial = scratch->found.serial;
    scratch->flags = scratch->found.flags;
    scratch->error = -EACCES;
    scratch->target = scratch->request.path;
    scratch->event.node = scratch->event.number = 0;
    scratch->event.abstract = 0;
    return 1;
}

static long try_level(__u32 index, struct context *context)
{
    struct scratch *scratch = context->scratch;
    scratch->event.cgroup =
        scratch->level < MAX_CGROUP_LEVEL ? bpf_get_current_ancestor_cgroup_id((int)++scratch->level) : 0;
    return scratch->event.cgroup == 0 || session_enter(scratch);
}

GLOBAL int session_next(struct scratch *scratch)
{
    if (!scratch)
        return 0;
    bpf_loop(MAX_CGROUP_LEVEL + 1, try_level, &(struct context){scratch}, 0);
    return scratch->event.cgroup != 0;
}

GLOBAL int apply_verdict(struct scratch *scratch, int cause)
{
    if (!scratch || !rule_find(scratch, 0, 0, RULE_HEADER, 0))
        return 0;
    if (scratch->found.serial != scratch->serial) {
        scratch->level--; /* the policy was swapped during the evaluation, so repeat it */
        return 0;
    }
    if (cause == CAUSE_NONE || (cause >= CAUSE_DISK && scratch->flags & SESSION_FILES_ONLY))
        return 0;
    if (!(scratch->flags & SESSION_AUDIT) && scratch->verdict != -EACCES)
        scratch->verdict = scratch->error;
    scratch->event.cause = (__u8)cause;
    return report_event(scratch);
}

GLOBAL int session_contains(struct scratch *scratch, __u64 cgroup)
{
    if (!scratch || PEEK(cgroup, cgroup, level) < scratch->level)
        return 0;
    __u64 ancestor = peek(cgroup + OFFSET(cgroup, ancestors) + scratch->level * sizeof(void *));
    return PEEK(kernfs_node, PEEK(cgroup, ancestor, kn), id) == scratch->event.cgroup;
}
