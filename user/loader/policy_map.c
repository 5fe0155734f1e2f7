#include "loader/policy_map.h"

#include <bpf/bpf.h>
#include <sys/fsuid.h>

#include "loader/inode_probe.h"
#include "policy/paths/symlinks.h"

/* For the RULE_INODE_DENY entries that the programs add. */
#define SPARE_ENTRIES 2048

int policy_map_lookup(const Pins *pins, uint64_t cgroup, struct session *ret)
{
    return pins->shared ? bpf_map_lookup_elem(pins->sessions, &cgroup, ret) : -ENOENT;
}

const char *policy_map_describe_error(int error)
{
    static_assert(MAX_SESSIONS == 4096);
    return error == -E2BIG ? "4,096 cgroups are guarded already; `credguard status` lists them"
                           : strerror(-error);
}

static int open_policy(const Pins *pins, uint32_t slot)
{
    uint32_t id;
    TRY(bpf_map_lookup_elem(pins->policies, &slot, &id));
    return bpf_map_get_fd_by_id(id);
}

static int allocate_slot(const Pins *pins, struct session *ret)
{
    uint32_t start = arc4random(), id;
    for (uint32_t i = 0; i < MAX_SESSIONS; i++) {
        uint32_t slot = (start + i) % MAX_SESSIONS;
        if (bpf_map_lookup_elem(pins->policies, &slot, &id) == -ENOENT) {
            pins->shared->counters[slot] = (struct counters){};
            *ret = (struct session){.slot = slot};
            return 0;
        }
    }
    return -ENOSPC;
}

static bool still_denies(const PolicyBinding *binding, const struct match_node *node)
{
    const Label *label = labels_get(binding->labels, node->self.node);
    /* A link's old target stays denied for as long as the link's name is, also through a chain of links. */
    for (int hop = 0; label && hop < MAX_LINK_HOPS; hop++) {
        if (label->classes & node->denies)
            return true;
        if (!label->via)
            return false;
        if (rule_tree_find_link_deny(binding->paths, label->via, label->pattern, node->denies))
            return true;
        label = labels_find(binding->labels, label->via);
    }
    return false;
}

/* Keeps the denies of files that have been moved or linked to where their rule does not match. */
static void copy_inode_denies(int old_map, const PolicyBinding *binding, Compiled *compiled)
{
    struct rule_key key;
    union rule_value value;
    for (int r = bpf_map_get_next_key(old_map, NULL, &key); r >= 0;
         r = bpf_map_get_next_key(old_map, &key, &key))
        if (key.kind == RULE_INODE_DENY && bpf_map_lookup_elem(old_map, &key, &value) >= 0 &&
            still_denies(binding, &value.node))
            compiled_add(compiled, key, value.node);
}

static int store_entries(int map, const Compiled *compiled, size_t from)
{
    uint32_t count = (uint32_t)(compiled->keys.len - from);
    return count ? bpf_map_update_batch(map, compiled->keys.items + from, compiled->values.items + from,
                                        &count, NULL)
                 : 0;
}

static void invalidate_mode_cache(const Pins *pins)
{
    uint64_t cache_generation;
    arc4random_buf(&cache_generation, sizeof(cache_generation));
    __atomic_store_n(&pins->shared->cache_generation, cache_generation, __ATOMIC_SEQ_CST);
}

static int set_mode(const Pins *pins, uint64_t cgroup, struct session session)
{
    AUTO(vec_free) CgroupIds others = {};
    TRY(bpf_map_update_elem(pins->sessions, &cgroup, &session, BPF_ANY));
    if (cgroup & RULE_ID_BIT)
        policy_map_list(pins, &others);
    VEC_EACH(id, &others) {
        struct session other;
        if (policy_map_lookup(pins, *id, &other) < 0 || other.slot != session.slot)
            continue;
        other.mode = other.mode / MODES * MODES | session.mode;
        TRY(bpf_map_update_elem(pins->sessions, id, &other, BPF_ANY));
    }
    invalidate_mode_cache(pins);
    return 0;
}

int policy_map_bind_shared(const Pins *pins, uint64_t cgroup, uint64_t owner, uint32_t mode)
{
    struct session session = {.slot = MAX_SESSIONS};
    if (!pins->shared)
        return -ENOENT;
    if (owner)
        TRY(policy_map_lookup(pins, owner, &session));
    session.mode |= MODE_SHARED_POLICY | mode;
    return set_mode(pins, cgroup, session);
}

static int swap_policy(const Pins *pins, const Cgroup *cgroup, struct session session, uint32_t mode, int map)
{
    /* During the swap, the hooks do what either policy needs. */
    TRY(set_mode(pins, cgroup->id, (struct session){.slot = session.slot, .mode = session.mode | mode}));
    TRY(bpf_map_update_elem(pins->policies, &session.slot, &map, BPF_ANY));
    return set_mode(pins, cgroup->id, (struct session){.slot = session.slot, .mode = mode});
}

static int probe_inodes(const Pins *pins, const PolicyBinding *binding, Compiled *compiled,
                        Diagnostics *diagnostics)
{
    if (!(binding->flags & SESSION_OF_USER))
        return inode_probe_run(compiled, nullptr, diagnostics);
    compiled_add(compiled, (struct rule_key){.hash = binding->owner, .kind = RULE_OWNER},
                 (struct match_node){});
    /* The user's patterns decide how long the walk takes, so it must not block the daemon. */
    pins_suspend(pins);
    setfsuid(binding->owner);
    int r = inode_probe_run(compiled, pins, diagnostics);
    setfsuid(0);
    TRY_OR(diagnostics, pins_resume(pins), "cannot reopen the guard's maps");
    return r;
}

int policy_map_bind(const Pins *pins, const Cgroup *cgroup, const PolicyBinding *binding,
                    Diagnostics *diagnostics)
{
    struct session session;
    AUTO(compiled_clear) Compiled compiled;
    compile_tree(binding->paths, binding->flags, binding->labels, pins->shared, &compiled);
    AUTO(close)
    int old_map =
        policy_map_lookup(pins, cgroup->id, &session) < 0 ? -ENOENT : open_policy(pins, session.slot);
    copy_inode_denies(old_map, binding, &compiled);
    if (!binding->by_name_only)
        TRY(probe_inodes(pins, binding, &compiled, diagnostics));
    TRY(check_resource_exhaustion(diagnostics));
    /* Only now, since probe_inodes() can release the lock. */
    if (policy_map_lookup(pins, cgroup->id, &session) < 0 && allocate_slot(pins, &session) < 0)
        return diagnostics_set_error(diagnostics, -ENOSPC, "cannot guard %s: %s", cgroup->path,
                                     policy_map_describe_error(-E2BIG));

    struct bpf_map_create_opts options = {.sz = sizeof(options), .map_flags = BPF_F_NO_PREALLOC};
    uint32_t size = 1U << (32 - __builtin_clz((uint32_t)compiled.keys.len + SPARE_ENTRIES));
    AUTO(close)
    int map = bpf_map_create(BPF_MAP_TYPE_HASH, "credguard", sizeof(struct rule_key),
                             sizeof(union rule_value), size, &options);
    TRY_OR(diagnostics, map < 0 ? map : store_entries(map, &compiled, 0),
           "cannot store the policy in the kernel");

    if (binding->prepare)
        TRY_OR(diagnostics, binding->prepare(binding->context), "cannot record the session");
    int r = swap_policy(pins, cgroup, session, compiled.mode, map);
    if (r < 0 && old_map < 0)
        policy_map_remove(pins, cgroup->id);
    if (r < 0)
        return diagnostics_set_error(diagnostics, r, "cannot guard %s: %s", cgroup->path,
                                     policy_map_describe_error(r));

    /* The programs may have added inode denies until the swap. */
    size_t stored = compiled.keys.len;
    copy_inode_denies(old_map, binding, &compiled);
    TRY_OR(diagnostics, store_entries(map, &compiled, stored), "cannot store the policy in the kernel");
    return 0;
}

bool policy_map_remove(const Pins *pins, uint64_t cgroup)
{
    struct session session;
    if (policy_map_lookup(pins, cgroup, &session) < 0)
        return false;
    bpf_map_delete_elem(pins->sessions, &cgroup);
    invalidate_mode_cache(pins);
    /* This waits for the programs that are running, so none can take the slot's next policy for this one. */
    if (!(session.mode & MODE_SHARED_POLICY))
        bpf_map_delete_elem(pins->policies, &session.slot);
    return true;
}

void policy_map_list(const Pins *pins, CgroupIds *into)
{
    uint64_t id;
    if (!pins->shared)
        return;
    for (int r = bpf_map_get_next_key(pins->sessions, NULL, &id); r >= 0;
         r = bpf_map_get_next_key(pins->sessions, &id, &id))
        VEC_PUSH(into, id);
}

uint64_t policy_map_get_owner(const Pins *pins, uint64_t cgroup)
{
    AUTO(vec_free) CgroupIds all = {};
    struct session member, owner;
    if (policy_map_lookup(pins, cgroup, &member) >= 0 && member.mode & MODE_SHARED_POLICY)
        policy_map_list(pins, &all);
    VEC_EACH(id, &all)
        if (*id & RULE_ID_BIT && policy_map_lookup(pins, *id, &owner) >= 0 && owner.slot == member.slot)
            return *id;
    return 0;
}
