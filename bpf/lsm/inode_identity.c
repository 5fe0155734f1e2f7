/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An inode's identity, as the kernel sees it. stat() shows another device on btrfs and overlayfs. */
#include "bpf/lsm/guard.h"

GLOBAL int identify_inode(__u64 inode, struct inode_probe_result *probe_result)
{
    __u64 block = PEEK(inode, inode, i_sb), magic = PEEK(super_block, block, s_magic);
    __u64 type = PEEK(inode, inode, i_mode) & TYPE_MASK, number = PEEK(inode, inode, i_ino);
    __u32 device = (__u32)PEEK(super_block, block, s_dev);
    /* Its layers can repeat numbers, and it has no generations. The real file is evaluated instead. */
    if (!probe_result || (magic == OVERLAYFS_SUPER_MAGIC && type != TYPE_DIRECTORY))
        return 0;
    /* Each subvolume counts its inodes from the same start. */
    __u64 subvolume =
        magic == BTRFS_SUPER_MAGIC && shared.btrfs_root ? peek(inode + (__u64)shared.btrfs_root) : 0;
    __u64 hash = hash_add(hash_add(shared.seed, block), subvolume);
    probe_result->identity =
        hash_add(hash_add(hash, number), PEEK(inode, inode, i_generation) << 32 | device);
    probe_result->inode_key = filter_inode_key(device, number);
    probe_result->device_key = filter_device_key(device);
    return 1;
}

GLOBAL int record_inode_identity(__u64 inode, __u64 dentry)
{
    struct bpf_pidns_info caller;
    struct inode_probe_result probe_result = {};
    if (bpf_get_ns_current_pid_tgid(shared.probe_ns_device, shared.probe_ns_inode, &caller, sizeof(caller)) ||
        caller.pid != shared.probe_tid || !identify_inode(inode, &probe_result))
        return 0;
    if (PEEK(dentry, dentry, d_parent) != dentry)
        filter_dentry(dentry, &probe_result.name_key);
    shared.probe_results[shared.probe_result_count++ % 2] = probe_result;
    return 0;
}

/* Finds the deny in scratch->match_result to bind to the inode. Returns 0 if there is none. */
int find_inode_deny(struct scratch *scratch, __u32 denies, struct match_node *node);
GLOBAL int find_inode_deny(struct scratch *scratch, __u32 denies, struct match_node *node)
{
    if (!scratch || !node)
        return 0;
    const struct match_state *state = &scratch->match_result.state;
    for (__u32 kind = 0; kind < GRANT_SOCKET; kind++) {
        if (denies >> kind & 1 && state->denied[kind] && !(state->denied_by[kind] & NODE_HAS_EXCEPTIONS)) {
            *node = (struct match_node){.self.node = state->denied_by[kind],
                                        .weight = state->denied[kind],
                                        .denies = (__u8)(1 << kind)};
            return 1;
        }
    }
    return 0;
}

static long track_for_session(void *map, __u64 *cgroup, struct session *session, struct context *context)
{
    struct scratch *scratch = context->scratch;
    const struct access_request *request = &scratch->request;
    union rule_value value = {};
    scratch->event.cgroup = *cgroup;
    if (session->mode & MODE_SHARED_POLICY || !session_enter(scratch))
        return 0;
    match_path(scratch, request->path.mount, request->path.dentry, 0);
    if (!find_inode_deny(scratch, scratch->tracked_denies, &value.node))
        return 0;
    match_path(scratch, request->to.mount, request->to.dentry, 0);
    if (get_deny_cause(scratch, value.node.denies * 2U - 1) == CAUSE_RULE &&
        !(scratch->event.node & NODE_HAS_EXCEPTIONS))
        return 0;

    __u32 kinds = value.node.denies & DENIES_READ ? FILTER_READ | FILTER_WRITE : FILTER_WRITE;
    filter_add(scratch->probe_result.inode_key, kinds | FILTER_IDENTITY);
    if (scratch->probe_result.name_key)
        filter_add(scratch->probe_result.name_key, kinds);
    struct rule_key key = {.hash = scratch->probe_result.identity, .kind = RULE_INODE_DENY};
    void *policy = bpf_map_lookup_elem(&policies, &(__u32){scratch->slot});
    if (policy && bpf_map_update_elem(policy, &key, &value, BPF_ANY) &&
        (!(scratch->flags & SESSION_OF_USER) ||
         rule_find(scratch, (__u32)bpf_get_current_uid_gid(), 0, RULE_OWNER, 0))) {
        scratch->error = -ENOSPC;
        apply_verdict(scratch, CAUSE_INODE_TABLE_FULL);
    }
    return 0;
}

GLOBAL int track_inode(__u64 mount, __u64 from, __u64 to, __u32 denies)
{
    struct scratch *scratch =
        scratch_take(&(struct access_request){.path = {mount, from}, .to = {mount, to}, .kind = KIND_WRITE});
    if (!scratch)
        return -ENOMEM;
    __u64 inode = PEEK(dentry, from, d_inode);
    scratch->probe_result.name_key = 0;
    if (get_file_type(from) == TYPE_DIRECTORY) {
        /* The fast path recognises a directory by its name alone. */
        filter_dentry(to, &scratch->probe_result.name_key);
        filter_add(scratch->probe_result.name_key,
                   (__u32)filter_dentry(from, NULL) & (FILTER_READ | FILTER_WRITE));
    } else if (get_fs_magic(from) == OVERLAYFS_SUPER_MAGIC && shared.overlay_upper) {
        inode = PEEK(dentry, peek(inode + (__u64)shared.overlay_upper), d_inode);
    }
    scratch->tracked_denies = denies;
    if (inode && identify_inode(inode, &scratch->probe_result))
        bpf_for_each_map_elem(&sessions, track_for_session, &(struct context){scratch}, 0);
    return scratch_release(scratch);
}
