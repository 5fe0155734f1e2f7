/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The fast path, which decides nearly every open: it looks up each name from the file to the root in the
 * Bloom filter. It has false positives, and no false negatives. */
#pragma once

#include "bpf/lsm/guard.h"

#define FAST_PATH_STEPS 24

INLINE bool key_may_match(__u64 key, __u32 kinds)
{
    return shared.filter[filter_slot(key, 0)] & kinds && filter_has(key, kinds);
}

INLINE __u64 name_word(const struct dentry *dentry, __u64 index)
{
    const void *name = bpf_core_field_exists(dentry->d_iname)
                           ? dentry->d_iname
                           : ((const struct dentry___short *)dentry)->d_shortname.string;
    barrier_var(name); /* or the compiler would read it byte by byte */
    return ((const __u64 *)name)[index];
}

INLINE bool name_may_match(const struct dentry *dentry, __u32 kinds)
{
    __u64 length = dentry->d_name.len, head = name_word(dentry, 0), shift = -(8 * length) & 63,
          tail = head << shift;
    if (__builtin_expect(length > 8, 0)) {
        if (length >= DNAME_INLINE_LEAST)
            return (__u32)filter_dentry(pointer_to_address(dentry), NULL) & kinds;
        __u64 before = head, last = name_word(dentry, 1);
        if (length > 16) {
            before = last;
            last = name_word(dentry, 2);
        }
        if (length > 24) {
            before = last;
            last = name_word(dentry, 3);
        }
        tail = last << shift | before >> 1 >> (63 - shift);
    }
    return __builtin_expect(filter_has_hint(head, tail, length, kinds), 0) &&
           (__u32)filter_name(head, tail, length) & kinds;
}

/* Each file system is followed to its own top, past the root of the mount, so that the names which a
 * bind mount hides are seen too. */
INLINE bool path_may_match(bool has_mount, const struct vfsmount *start, const struct dentry *dentry,
                           __u32 kinds)
{
    const struct mount *mount = NULL;

    if (has_cast && has_mount)
        mount = CAST(mount, (const char *)start - OFFSET(mount, mnt));
    for (__u32 step = 0; step < FAST_PATH_STEPS; step++) {
        const struct dentry *parent = dentry->d_parent;
        if (__builtin_expect(parent != dentry, 1)) {
            if (name_may_match(dentry, kinds))
                return true;
            dentry = parent;
        } else if (!has_mount) {
            return false;
        } else if (!has_cast) {
            break;
        } else {
            const struct mount *above = mount->mnt_parent;
            if (above == mount)
                return false;
            dentry = mount->mnt_mountpoint;
            mount = above;
        }
    }
    return filter_walk(has_cast ? pointer_to_address(mount) : get_mount(start), pointer_to_address(dentry),
                       kinds);
}

INLINE bool filter_may_match(bool has_mount, const struct vfsmount *mount, const struct dentry *dentry,
                             const struct inode *inode, __u32 device, __u32 kinds)
{
    return key_may_match(filter_device_key(device), kinds) ||
           key_may_match(filter_inode_key(device, inode->i_ino), kinds) ||
           path_may_match(has_mount, mount, dentry, kinds);
}
