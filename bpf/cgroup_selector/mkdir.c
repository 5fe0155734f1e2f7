/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Gives a new cgroup the first rule that selects it, before any process can enter it. */
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/cgroup_selector/layout.h"
#include "bpf/include/linkage.h"
#include "vmlinux/kernel.h"

#define MAX_STEPS (GLOB_MAX_TOKENS * MATCH_NAME_SIZE * 2)

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile __u64 top = 0; /* the cgroup that the globs start from */

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1); /* user/loader sizes it */
    __type(key, __u32);
    __type(value, struct selector);
} selectors SEC(".maps");

/* user/loader replaces this with the guard's pinned map. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_SESSIONS);
    __type(key, __u64);
    __type(value, struct session);
} sessions SEC(".maps");

/* The kernel makes one cgroup at a time. */
struct {
    __u64 cgroup;
    __u32 selector, matches;
    struct glob_run run;
    __u8 name[MATCH_NAME_SIZE];
} work;

/* NULL above the root. */
static struct kernfs_node *get_ancestor_node(__u32 levels)
{
    struct cgroup *cgroup = (struct cgroup *)work.cgroup; /* NOLINT(performance-no-int-to-ptr) */
    __u32 level = (__u32)BPF_CORE_READ(cgroup, level);
    if (levels > level)
        return NULL;
    const char *ancestors = (const char *)cgroup + bpf_core_field_offset(struct cgroup, ancestors);
    bpf_probe_read_kernel(&cgroup, sizeof(void *), ancestors + (level - levels) * sizeof(void *));
    return BPF_CORE_READ(cgroup, kn);
}

static __u64 get_ancestor_id(__u32 levels)
{
    struct kernfs_node *node = get_ancestor_node(levels);
    return BPF_CORE_READ(node, id);
}

static long step(__u32 index, void *unused)
{
    const struct selector *selector = bpf_map_lookup_elem(&selectors, &work.selector);
    return !selector || glob_step(&work.run, selector->tokens, work.name);
}

int name_matches(__u32 levels);
GLOBAL int name_matches(__u32 levels)
{
    struct kernfs_node *node = get_ancestor_node(levels);
    bpf_probe_read_kernel_str(work.name, sizeof(work.name), BPF_CORE_READ(node, name));
    work.run = (struct glob_run){};
    if (bpf_strncmp((const char *)work.name, sizeof(OWN_CGROUP_PREFIX) - 1, OWN_CGROUP_PREFIX) != 0)
        bpf_loop(MAX_STEPS, step, NULL, 0);
    return work.run.matched;
}

static long try_selector(__u32 index, void *unused)
{
    work.selector = index;
    const struct selector *selector = bpf_map_lookup_elem(&selectors, &work.selector);
    if (!selector)
        return 1;
    if (selector->below + 1 == selector->depth)
        work.matches = get_ancestor_id(selector->depth) == top;
    work.matches = work.matches && name_matches(selector->below);
    const struct session *rule =
        work.matches && selector->below == 0 ? bpf_map_lookup_elem(&sessions, &selector->rule) : NULL;
    if (!rule)
        return 0;
    bpf_map_update_elem(&sessions, &(__u64){get_ancestor_id(0)},
                        &(struct session){rule->slot, rule->mode | MODE_SHARED_POLICY}, BPF_NOEXIST);
    return 1;
}

int select_cgroup(struct bpf_raw_tracepoint_args *context);
SEC("raw_tp/cgroup_mkdir") int select_cgroup(struct bpf_raw_tracepoint_args *context)
{
    work.cgroup = context->args[0];
    struct cgroup *cgroup = (struct cgroup *)work.cgroup; /* NOLINT(performance-no-int-to-ptr) */
    if (BPF_CORE_READ(cgroup, root, hierarchy_id) == 0)   /* version 2 */
        bpf_loop(MAX_SELECTORS, try_selector, NULL, 0);
    return 0;
}
