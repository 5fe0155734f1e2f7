/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the kernel programs share among themselves.
 *
 * A hook first makes two cheap checks: whether the cgroup is guarded, and whether the Bloom filter matches
 * the path. Only then does it evaluate an access_request for each session of the cgroup and its ancestors.
 *
 * The verifier checks a global function once, apart from its callers. That keeps loading quick, and is
 * why they return int, test their pointers for NULL, and take kernel addresses as numbers. */
#pragma once

#include <linux/bpf.h>
#include <linux/errno.h>
#include <linux/magic.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/include/layout.h"
#include "bpf/include/linkage.h"
#include "vmlinux/kernel.h"

/* NOLINTBEGIN(bugprone-macro-parentheses, performance-no-int-to-ptr) */
/* Reads a field through an address that the verifier knows nothing about. */
#define PEEK(type, address, field) \
    ((__u64)(typeof(((struct type *)0)->field))peek((address) + OFFSET(type, field)))
#define CAST(type, pointer) \
    ((struct type *)bpf_rdonly_cast(pointer, (__u32)bpf_core_type_id_kernel(struct type)))
#define OFFSET(type, field) __builtin_preserve_field_info(((struct type *)0)->field, BPF_FIELD_BYTE_OFFSET)
#define ARGUMENT(type, number) ((struct type *)arguments[number])
#define ADDRESS(number) ((const void *)(number))
/* NOLINTEND(bugprone-macro-parentheses, performance-no-int-to-ptr) */

/* user/loader attaches each to the LSM hook or to its security_* function, whichever runs. */
#define HOOK(name) \
    int on_##name(__u64 *arguments); \
    SEC("lsm/" #name) int on_##name(__u64 *arguments)

#define TYPE_MASK 0170000
#define TYPE_SOCKET 0140000
#define TYPE_LINK 0120000
#define TYPE_FILE 0100000
#define TYPE_BLOCK 0060000
#define TYPE_DIRECTORY 0040000

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, MAX_SESSIONS);
    __type(key, __u32);
    __array(
        values, struct {
            __uint(type, BPF_MAP_TYPE_HASH);
            __uint(max_entries, 1);
            __uint(map_flags, BPF_F_NO_PREALLOC);
            __uint(key_size, sizeof(struct rule_key));
            __uint(value_size, sizeof(union rule_value));
        });
} policies SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_SESSIONS);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, __u64);
    __type(value, struct session);
} sessions SEC(".maps");

extern struct global_state shared;
extern void *bpf_rdonly_cast(const void *object, __u32 type) __ksym __weak;

/* What user/loader has found in this kernel's BTF. */
extern const volatile bool has_cast, has_path_hooks, rename_has_flags, setattr_has_idmap;
/* The programs are attached to the security_* functions, and not to the LSM hooks. */
extern const volatile bool uses_fmod_ret;

/* `mount` is a struct mount, or 0 where a hook does not get one. */
struct path_ref {
    __u64 mount, dentry;
};

/* One system call can pass several hooks, in this order. */
enum stage {
    STAGE_PATH,
    STAGE_INODE,
    STAGE_OPEN,
    STAGE_OPEN_BENEATH, /* overlayfs opening the real file */
    STAGE_EXEC,
};

struct access_request {
    struct path_ref path, to;
    __u64 real;          /* the dentry that holds the data, when that is not path's */
    __u64 target_object; /* the other process, socket or address */
    __u8 kind, stage;
    __u8 cause;  /* when it is known already */
    __u8 stream; /* the socket is for TCP */
    __u8 quiet;  /* programs make this request routinely, so a denial is not reported */
};

/* One session's rules at a path: the union of the passes by name and by identity. */
struct match_result {
    struct match_state state;
    __u8 cause, has_namespace_path;
};

/* Too large for the stack. Programs can be preempted, so these come from a pool and not one per CPU. */
struct scratch {
    __u32 taken, level, slot, serial, flags;
    struct match_node root;
    __s32 verdict, error;
    struct access_request request;
    struct path_ref target; /* for the event */
    union rule_value found;

    struct path_ref at;
    __u64 chain[MAX_PATH_DEPTH];
    __u32 depth, walk_result, by_identity, device;
    __u64 name_hash;
    __u64 name[MATCH_NAME_SIZE / 8 + 1];
    struct match_state state;
    struct match_cursor above[MATCH_MAX_ACTIVE];
    struct match_result match_result, source;

    struct match_cursor cursor;
    struct match_node glob;
    __u32 globs_tried, glob_parts, glob_parts_read;
    struct glob_run run;
    struct glob_token tokens[GLOB_MAX_TOKENS];

    struct inode_probe_result probe_result;
    __u32 tracked_denies;

    struct kernel_event event;
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1); /* user/loader sizes it by the number of CPUs */
    __type(key, __u32);
    __type(value, struct scratch);
} pool SEC(".maps");

/* A callback's context has to lie on the stack. */
struct context {
    struct scratch *scratch;
};

INLINE __u64 peek(__u64 address)
{
    if (has_cast)
        return (__u64)CAST(timespec64, ADDRESS(address))->tv_sec;
    __u64 value;
    bpf_probe_read_kernel(&value, sizeof(value), ADDRESS(address));
    return value;
}

/* Turns a pointer that the verifier tracks into a plain number. */
INLINE __u64 pointer_to_address(const void *pointer)
{
    __u64 number;
    bpf_probe_read_kernel(&number, sizeof(number), &pointer);
    return number;
}

INLINE __u64 get_mount(const struct vfsmount *mount)
{
    return mount ? pointer_to_address(mount) - OFFSET(mount, mnt) : 0;
}

INLINE __u64 get_file_type(__u64 dentry)
{
    return PEEK(inode, PEEK(dentry, dentry, d_inode), i_mode) & TYPE_MASK;
}

INLINE __u64 get_fs_magic(__u64 dentry)
{
    return PEEK(super_block, PEEK(dentry, dentry, d_sb), s_magic);
}

/* sessions.c */

/* Returns the union of the MODE_* bits that apply to the caller. */
int get_ancestor_modes(void);
int compute_mode(void);
int pool_take(void);
/* Moves to the caller's next ancestor cgroup that has a policy. Returns 0 after the last. */
int session_next(struct scratch *scratch);
/* Makes the session in event.cgroup the current one, if it is still there. */
int session_enter(struct scratch *scratch);
/* Merges the current session's `cause` into scratch->verdict, and reports it. */
int apply_verdict(struct scratch *scratch, int cause);
int session_contains(struct scratch *scratch, __u64 cgroup);
/* Looks up an entry of the current session's policy into scratch->found. */
int rule_find(struct scratch *scratch, __u64 hash, __u32 node, __u32 kind, __u32 index);

INLINE __u64 guard_mode(void)
{
    __u64 id = bpf_get_current_cgroup_id();
    __u64 mode = shared.mode_cache[id % MODE_CACHE_SLOTS] ^ id ^ shared.cache_generation;
    return mode < MODES ? mode : (__u32)compute_mode();
}

INLINE struct scratch *scratch_take(const struct access_request *request)
{
    __u32 slot = (__u32)pool_take();
    struct scratch *scratch = bpf_map_lookup_elem(&pool, &slot);
    if (scratch) {
        scratch->request = *request;
        scratch->level = 0;
        scratch->verdict = 0;
    }
    return scratch;
}

/* Shows the verifier that a result is 0 or an error. */
INLINE int clamp_verdict(long result)
{
    barrier_var(result);
    if (result > 0)
        return -EACCES;
    barrier_var(result);
    return result < -MAX_ERRNO ? -EACCES : (int)result;
}

/* Returns the scratch to the pool, and returns its verdict. */
INLINE int scratch_release(struct scratch *scratch)
{
    int verdict = scratch->verdict;
    __sync_lock_test_and_set(&scratch->taken, 0);
    return clamp_verdict(verdict);
}

/* Evaluates each session of the caller. `evaluate` returns a cause, and may set scratch->error. */
INLINE int evaluate_request(const struct access_request *request, int (*evaluate)(struct scratch *scratch))
{
    struct scratch *scratch = scratch_take(request);
    if (!scratch)
        return guard_mode() & MODE_ENFORCED ? -ENOMEM : 0;
    __u32 round = 0;
    for (; round < 2 * MAX_CGROUP_LEVEL && session_next(scratch); round++)
        apply_verdict(scratch, evaluate(scratch));
    if (round == 2 * MAX_CGROUP_LEVEL)
        scratch->verdict = -EACCES;
    return scratch_release(scratch);
}

INLINE int evaluate_known_cause(struct scratch *scratch)
{
    return scratch->request.cause;
}

/* bloom_filter.c */

int filter_has(__u64 key, __u32 kinds);
int filter_add(__u64 key, __u32 kinds);
/* Returns the FILTER_* bits of a name, whole or by its prefixes and suffixes. */
int filter_name(__u64 head, __u64 tail, __u64 length);
/* Returns filter_name() of a dentry's name. With `key`, also stores the key of its whole name there. */
int filter_dentry(__u64 dentry, __u64 *key);
/* Like path_may_match(), on untyped addresses, which is several times slower. */
int filter_walk(__u64 mount, __u64 dentry, __u32 kinds);

/* False when filter_name() would surely find none of `kinds`. */
INLINE bool filter_has_hint(__u64 head, __u64 tail, __u64 length, __u32 kinds)
{
    return (shared.filter[filter_slot(filter_name_key(tail, length), 0)] & kinds) |
           shared.prefixes[head & 0xffff] | shared.suffixes[tail >> 48];
}

INLINE __u64 filter_device_key(__u32 device)
{
    return (__u64)device << 32 | 0xffffffff;
}

INLINE __u64 filter_inode_key(__u32 device, __u64 number)
{
    return ((__u64)device << 32) + number;
}

/* path_match.c */

enum walk_result {
    WALK_CONTINUE,
    WALK_AT_ROOT,  /* of a mount namespace */
    WALK_DETACHED, /* the top of a file system, or of a mount that no namespace holds */
};

/* Moves scratch->at up by one step. If that passed a name, its dentry is appended to the chain. */
int walk_to_parent(struct scratch *scratch);
/* Fills scratch->match_result. */
int match_path(struct scratch *scratch, __u64 mount, __u64 dentry, __u64 real);
/* The cause for which scratch->match_result refuses one of the classes in `denies`, if it does. */
int get_deny_cause(struct scratch *scratch, __u32 denies);

/* Whether a node that is active, and is not in `except`, has one of `descendant_flags`. A "**" counts only if
 * `repeating`. */
int match_result_has_descendant(struct match_result *match_result, struct match_result *except,
                                __u32 descendant_flags, __u32 repeating);

INLINE int evaluate_path(struct scratch *scratch)
{
    const struct access_request *request = &scratch->request;
    if (request->cause)
        return request->cause;
    match_path(scratch, request->path.mount, request->path.dentry, request->real);
    return get_deny_cause(scratch, request->kind == KIND_WRITE ? DENIES_WRITE : DENIES_READ);
}

/* inode_identity.c */

/* Fills in all but the name's key. Returns 0 for an inode whose number cannot be relied on. */
int identify_inode(__u64 inode, struct inode_probe_result *probe_result);
int record_inode_identity(__u64 inode, __u64 dentry);
/* Binds a file's denies to its inode when any process links or renames it. */
int track_inode(__u64 mount, __u64 from, __u64 to, __u32 denies);

/* events.c */

int report_event(struct scratch *scratch);

/* hooks_inode.c */

/* Decides about an ioctl that changes the inode of a file, which need not be open for writing. */
int decide_inode_ioctl(__u64 file);

/* hooks_file.c */

/* Denies the file systems through which a session could disable the guard. */
INLINE __u8 get_filesystem_deny_cause(__u64 magic, bool writes)
{
    if (magic == BPF_FS_MAGIC)
        return CAUSE_BPF;
    return magic == CGROUP2_SUPER_MAGIC && writes ? CAUSE_CGROUP : CAUSE_NONE;
}

/* Decides about a file that the fast path could not allow. */
int decide_file(__u64 file, __u32 stage);

/* hooks_task.c */

int evaluate_terminal(struct scratch *scratch);
