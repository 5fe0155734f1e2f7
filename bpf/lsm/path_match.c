/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Runs a session's rules over a file, in two passes.
 *
 * By name: the path from the root of its mount namespace. That catches what does not exist yet, what
 * is replaced, and file systems that come later.
 *
 * By identity: the path within its own file system, resuming the match at each probed inode.
 * That catches hard links, bind mounts and renamed parents. */
#include "bpf/lsm/guard.h"

#define MAX_GLOB_STEPS (1 << 22)

/* The kernel's own mounts, such as overlayfs has of its layers, hold an error in place of a namespace. */
INLINE bool is_attached(__u64 mount)
{
    __u64 namespace = PEEK(mount, mount, mnt_ns);
    return namespace != 0 && namespace < (__u64)-MAX_ERRNO;
}

GLOBAL int walk_to_parent(struct scratch *scratch)
{
    if (!scratch)
        return WALK_DETACHED;
    __u64 mount = scratch->at.mount, dentry = scratch->at.dentry;
    if (mount && dentry == PEEK(vfsmount, mount + OFFSET(mount, mnt), mnt_root)) {
        __u64 above = PEEK(mount, mount, mnt_parent);
        if (above == mount)
            return is_attached(mount) ? WALK_AT_ROOT : WALK_DETACHED;
        scratch->at = (struct path_ref){above, PEEK(mount, mount, mnt_mountpoint)};
        return WALK_CONTINUE;
    }
    __u64 parent = PEEK(dentry, dentry, d_parent);
    if (parent == dentry)
        return WALK_DETACHED;
    scratch->chain[scratch->depth++ % MAX_PATH_DEPTH] = dentry;
    scratch->at.dentry = parent;
    return WALK_CONTINUE;
}

static long ascend_step(__u32 index, struct context *context)
{
    context->scratch->walk_result = (__u32)walk_to_parent(context->scratch);
    return context->scratch->walk_result != WALK_CONTINUE;
}

int state_enter(struct match_state *state, struct match_node *node);
GLOBAL int state_enter(struct match_state *state, struct match_node *node)
{
    if (state && node)
        match_enter(state, node);
    return 0;
}

int state_keep(struct match_state *state, struct match_cursor *cursor);
GLOBAL int state_keep(struct match_state *state, struct match_cursor *cursor)
{
    if (state && cursor)
        match_keep(state, cursor);
    return 0;
}

int state_finish_component(struct match_state *state);
GLOBAL int state_finish_component(struct match_state *state)
{
    if (state)
        match_finish_component(state);
    return 0;
}

/* Fetches the next wildcard, or a part of its tokens, or else runs one step of it. */
static long glob_advance(__u32 index, struct context *context)
{
    struct scratch *scratch = context->scratch;
    if (scratch->glob_parts == 0) {
        if (scratch->globs_tried == scratch->cursor.globs ||
            !rule_find(scratch, 0, scratch->cursor.node, RULE_GLOB, scratch->globs_tried))
            return 1;
        scratch->glob = scratch->found.node;
        scratch->glob_parts = scratch->found.parts;
        scratch->glob_parts_read = 0;
        scratch->run = (struct glob_run){};
    } else if (scratch->glob_parts_read < scratch->glob_parts) {
        __u64 part = scratch->glob_parts_read++ % (GLOB_MAX_TOKENS / TOKENS_PER_PART);
        rule_find(scratch, 0, scratch->glob.self.node, RULE_TOKENS, (__u32)part);
        *(union rule_value *)&scratch->tokens[part * TOKENS_PER_PART] = scratch->found;
    } else if (glob_step(&scratch->run, scratch->tokens, (const __u8 *)scratch->name)) {
        if (scratch->run.matched)
            state_enter(&scratch->state, &scratch->glob);
        scratch->glob_parts = 0;
        scratch->globs_tried++;
    }
    return 0;
}

int try_cursor(struct scratch *scratch, __u32 index);
GLOBAL int try_cursor(struct scratch *scratch, __u32 index)
{
    if (!scratch)
        return 0;
    scratch->cursor = scratch->above[index % MATCH_MAX_ACTIVE];
    if (scratch->cursor.repeats)
        state_keep(&scratch->state, &scratch->cursor);
    if (rule_find(scratch, scratch->name_hash, scratch->cursor.node, RULE_NAME, 0))
        state_enter(&scratch->state, &scratch->found.node);
    if (scratch->cursor.globs == 0)
        return 0;
    scratch->globs_tried = scratch->glob_parts = 0;
    bpf_loop(MAX_GLOB_STEPS, glob_advance, &(struct context){scratch}, 0);
    if (scratch->globs_tried != scratch->cursor.globs)
        scratch->match_result.cause = CAUSE_TOO_DEEP;
    return 0;
}

int read_name(struct scratch *scratch, __u64 dentry);
GLOBAL int read_name(struct scratch *scratch, __u64 dentry)
{
    if (!scratch)
        return 0;
    long size =
        bpf_probe_read_kernel_str(scratch->name, MATCH_NAME_SIZE, ADDRESS(PEEK(dentry, dentry, d_name.name)));
    __u64 length = (__u64)(size - 1) % MATCH_NAME_SIZE;
    scratch->name[length / 8] &= (1ULL << length % 8 * 8) - 1;
    scratch->name_hash = hash_name(shared.seed, scratch->name, (__u32)length);
    return 0;
}

int enter_identity(struct scratch *scratch, __u64 dentry);
GLOBAL int enter_identity(struct scratch *scratch, __u64 dentry)
{
    struct inode_probe_result probe_result = {};
    __u64 inode = PEEK(dentry, dentry, d_inode);
    if (!scratch || !inode ||
        !filter_has(filter_inode_key(scratch->device, PEEK(inode, inode, i_ino)), FILTER_IDENTITY) ||
        !identify_inode(inode, &probe_result))
        return 0;
    if (rule_find(scratch, probe_result.identity, 0, RULE_INODE_DENY, 0))
        state_enter(&scratch->state, &scratch->found.node);
    for (__u32 part = 0;
         part < MAX_IDENTITY_PARTS && rule_find(scratch, probe_result.identity, 0, RULE_IDENTITY, part);
         part++)
        state_enter(&scratch->state, &scratch->found.node);
    return 0;
}

static long descend_step(__u32 index, struct context *context)
{
    struct scratch *scratch = context->scratch;
    __u64 dentry = scratch->chain[(scratch->depth - 1 - index) % MAX_PATH_DEPTH];
    __u32 count = scratch->state.count;
    if (count == 0 && !scratch->by_identity)
        return 1;
    if (count > 0) {
        read_name(scratch, dentry);
        for (__u32 i = 0; i < MATCH_MAX_ACTIVE && i < count; i++)
            scratch->above[i] = scratch->state.active[i];
        scratch->state.count = 0;
        for (__u32 i = 0; i < MATCH_MAX_ACTIVE && i < count; i++)
            try_cursor(scratch, i);
    }
    if (scratch->by_identity)
        enter_identity(scratch, dentry);
    state_finish_component(&scratch->state);
    return 0;
}

int merge_pass(struct scratch *scratch);
GLOBAL int merge_pass(struct scratch *scratch)
{
    if (!scratch)
        return 0;
    struct match_state *all = &scratch->match_result.state;
    for (__u32 kind = 0; kind < DENY_CLASSES; kind++) {
        if (scratch->state.denied[kind] && !all->denied[kind]) {
            all->denied[kind] = scratch->state.denied[kind];
            all->denied_by[kind] = scratch->state.denied_by[kind];
        }
    }
    for (__u32 i = 0; i < MATCH_MAX_ACTIVE && i < scratch->state.count; i++)
        state_keep(all, &scratch->state.active[i]);
    return 0;
}

INLINE void state_reset(struct match_state *state)
{
    __builtin_memset(state, 0, __builtin_offsetof(struct match_state, active));
}

/* Without a mount, this is the pass by identity. */
INLINE void run_pass(struct scratch *scratch, __u64 mount, __u64 dentry)
{
    scratch->at = (struct path_ref){mount, dentry};
    scratch->depth = 0;
    scratch->by_identity = !mount;
    bpf_loop(MAX_PATH_DEPTH, ascend_step, &(struct context){scratch}, 0);
    state_reset(&scratch->state);
    if (scratch->walk_result == WALK_CONTINUE) {
        scratch->match_result.cause = CAUSE_TOO_DEEP;
        return;
    }
    if (!mount) {
        scratch->device = (__u32)PEEK(super_block, PEEK(dentry, dentry, d_sb), s_dev);
        enter_identity(scratch, scratch->at.dentry);
    } else if (scratch->walk_result == WALK_AT_ROOT) {
        scratch->match_result.has_namespace_path = 1;
        state_enter(&scratch->state, &scratch->root);
    } else {
        /* open_by_handle_at() gives a file that is not in the cache no parents at all. */
        if (PEEK(dentry, scratch->at.dentry, d_flags) & DCACHE_DISCONNECTED && is_attached(mount))
            scratch->match_result.cause = CAUSE_DISCONNECTED_PATH;
        return;
    }
    state_finish_component(&scratch->state);
    bpf_loop(scratch->depth, descend_step, &(struct context){scratch}, 0);
    merge_pass(scratch);
}

GLOBAL int match_path(struct scratch *scratch, __u64 mount, __u64 dentry, __u64 real)
{
    if (!scratch)
        return 0;
    state_reset(&scratch->match_result.state);
    scratch->match_result.cause = CAUSE_NONE;
    scratch->match_result.has_namespace_path = 0;
    if (mount && !real)
        run_pass(scratch, mount, dentry);
    run_pass(scratch, 0, real ? real : dentry);
    return 0;
}

GLOBAL int get_deny_cause(struct scratch *scratch, __u32 denies)
{
    if (!scratch)
        return CAUSE_TOO_DEEP;
    const struct match_state *state = &scratch->match_result.state;
    for (__u32 kind = 0; kind < DENY_CLASSES; kind++) {
        if (denies >> kind & 1 && state->denied[kind]) {
            scratch->event.node = state->denied_by[kind];
            scratch->event.deny_class = (__u8)kind;
            return state->denied[kind] == MATCH_OVERFLOW ? CAUSE_TOO_DEEP : CAUSE_RULE;
        }
    }
    if (denies == DENIES_WRITE && scratch->flags & SESSION_NO_WRITES &&
        scratch->match_result.has_namespace_path && !state->denied[GRANT_WRITE])
        return CAUSE_NOT_WRITABLE;
    return scratch->match_result.cause;
}

int match_result_has_node(struct match_result *match_result, __u32 node);
GLOBAL int match_result_has_node(struct match_result *match_result, __u32 node)
{
    return match_result && match_is_active(&match_result->state, node);
}

GLOBAL int match_result_has_descendant(struct match_result *match_result, struct match_result *except,
                                       __u32 descendant_flags, __u32 repeating)
{
    for (__u32 i = 0; match_result && i < MATCH_MAX_ACTIVE && i < match_result->state.count; i++) {
        const struct match_cursor *cursor = &match_result->state.active[i];
        if (cursor->descendant_flags & descendant_flags && cursor->repeats <= repeating &&
            !match_result_has_node(except, cursor->node))
            return 1;
    }
    return 0;
}
