/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "bpf/lsm/guard.h"

#define ALL_KINDS 0xff

INLINE __u32 get_filter_kinds(__u64 key)
{
    __u32 kinds = ALL_KINDS;
#pragma unroll
    for (__u32 probe = 0; probe < FILTER_PROBES; probe++)
        kinds &= shared.filter[filter_slot(key, probe)];
    return kinds;
}

GLOBAL int filter_has(__u64 key, __u32 kinds)
{
    return (get_filter_kinds(key) & kinds) != 0;
}

GLOBAL int filter_add(__u64 key, __u32 kinds)
{
    for (__u32 probe = 0; probe < FILTER_PROBES; probe++) {
        __u64 slot = filter_slot(key, probe);
        __u64 bits = (__u64)(kinds & ALL_KINDS) << slot % 8 * 8;
        __atomic_fetch_or((__u64 *)shared.filter + slot / 8, bits, __ATOMIC_SEQ_CST);
    }
    return 0;
}

GLOBAL int filter_name(__u64 head, __u64 tail, __u64 length)
{
    __u32 kinds = get_filter_kinds(filter_name_key(tail, length));
    __u32 prefixes = shared.prefixes[head & 0xffff], suffixes = shared.suffixes[tail >> 48];
    for (__u64 size = 1; size <= 8 && (prefixes | suffixes); size++, prefixes >>= 1, suffixes >>= 1) {
        if (prefixes & 1)
            kinds |= get_filter_kinds(filter_prefix_key(head, size));
        if (suffixes & 1)
            kinds |= get_filter_kinds(filter_suffix_key(tail, size));
    }
    return (int)kinds;
}

GLOBAL int filter_dentry(__u64 dentry, __u64 *key)
{
    __u64 length = PEEK(dentry, dentry, d_name.len), name = PEEK(dentry, dentry, d_name.name),
          head = peek(name);
    __u64 tail = length > 8 ? peek(name + length - 8) : head << (-(8 * length) & 63);
    if (key)
        *key = filter_name_key(tail, length);
    return filter_has_hint(head, tail, length, ALL_KINDS) ? filter_name(head, tail, length) : 0;
}

struct walk {
    __u64 mount, dentry, kinds, clean;
};

static long walk_step(__u32 index, struct walk *walk)
{
    __u64 parent = PEEK(dentry, walk->dentry, d_parent);
    if (parent != walk->dentry) {
        __u64 kinds = (__u32)filter_dentry(walk->dentry, NULL);
        walk->dentry = parent;
        return (kinds & walk->kinds) != 0;
    }
    __u64 above = walk->mount ? PEEK(mount, walk->mount, mnt_parent) : 0;
    if (above == walk->mount) {
        walk->clean = 1;
        return 1;
    }
    walk->dentry = PEEK(mount, walk->mount, mnt_mountpoint);
    walk->mount = above;
    return 0;
}

GLOBAL int filter_walk(__u64 mount, __u64 dentry, __u32 kinds)
{
    struct walk walk = {mount, dentry, kinds, 0};
    bpf_loop(MAX_PATH_DEPTH, walk_step, &walk, 0);
    return !walk.clean;
}
