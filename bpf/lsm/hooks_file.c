/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opening a file, and receiving one that is open. */
#include "bpf/lsm/fast_path.h"

#define PERMISSION_BITS 0777

/* An override that the session can replace has the permissions of the real file. */
INLINE bool is_override(__u64 dentry)
{
    __u64 mode = PEEK(inode, PEEK(dentry, dentry, d_inode), i_mode);
    return (mode | PERMISSION_BITS) == (OVERRIDE_FILE_MODE | PERMISSION_BITS) &&
           get_fs_magic(dentry) == TMPFS_MAGIC;
}

/* Whether this mounts an entry's `copy`: see user/staging/store.h. */
INLINE bool is_staged_mount(__u64 mount)
{
    const __u64 copy_name = 0x79706f63; /* "copy", the first byte lowest */
    const __u64 id_length = 16;
    __u64 root = PEEK(vfsmount, mount + OFFSET(mount, mnt), mnt_root);
    return PEEK(dentry, root, d_name.len) == 4 && (__u32)peek(PEEK(dentry, root, d_name.name)) == copy_name &&
           PEEK(dentry, PEEK(dentry, root, d_parent), d_name.len) == id_length;
}

INLINE int evaluate_file(struct scratch *scratch)
{
    __u64 dentry = scratch->request.path.dentry, real = scratch->request.real;
    if (scratch->flags & (SESSION_SANDBOXED | SESSION_FILE_OVERRIDES) && scratch->request.kind == KIND_READ &&
        is_override(dentry))
        return CAUSE_NONE;
    /* A staged copy has the path of the real file, which can be denied. So only its identity is judged. */
    if (scratch->flags & SESSION_SANDBOXED && !real && is_staged_mount(scratch->request.path.mount))
        scratch->request.real = dentry;
    int cause = evaluate_path(scratch);
    scratch->request.real = real;
    return cause || !scratch->request.target_object ? cause : evaluate_terminal(scratch);
}

/* Before 6.7, overlayfs opens the real inode under its own path. */
INLINE __u64 real_dentry(__u64 dentry, __u64 inode)
{
    if (bpf_core_field_exists(((struct backing_file *)0)->user_path) ||
        PEEK(dentry, dentry, d_inode) == inode)
        return 0;
    __u64 alias = peek(inode + OFFSET(inode, i_dentry));
    return alias ? alias - OFFSET(dentry, d_u.d_alias) : 0;
}

GLOBAL int decide_file(__u64 file, __u32 stage)
{
    __u64 inode = PEEK(file, file, f_inode), dentry = PEEK(file, file, f_path.dentry);
    __u64 mode = PEEK(file, file, f_mode), magic = get_fs_magic(dentry);
    bool executes = stage == STAGE_EXEC || PEEK(file, file, f_flags) & OPEN_FOR_EXEC;
    struct access_request request = {
        .path = {PEEK(file, file, f_path.mnt) - OFFSET(mount, mnt), dentry},
        .real = real_dentry(dentry, inode),
        .target_object = magic == DEVPTS_SUPER_MAGIC ? PEEK(dentry, dentry, d_fsdata) : 0,
        .kind = mode & FMODE_WRITE ? KIND_WRITE
                : executes         ? KIND_EXEC
                                   : KIND_READ,
        .stage = (__u8)stage,
        .cause = (PEEK(inode, inode, i_mode) & TYPE_MASK) == TYPE_BLOCK
                     ? CAUSE_DISK
                     : get_filesystem_deny_cause(magic, mode & FMODE_WRITE),
    };
    return evaluate_request(&request, evaluate_file);
}

INLINE int check_file(const struct file *file, __u64 mode)
{
    const struct inode *inode = file->f_inode;
    const struct dentry *dentry = file->f_path.dentry;
    const struct super_block *block = inode->i_sb;
    __u64 magic = block->s_magic;
    __u32 kinds = file->f_mode & FMODE_WRITE ? FILTER_WRITE : FILTER_READ;
    bool plain = !(mode & kinds) && magic != DEVPTS_SUPER_MAGIC &&
                 !get_filesystem_deny_cause(magic, kinds == FILTER_WRITE) &&
                 (inode->i_mode & TYPE_MASK) != TYPE_BLOCK && dentry->d_parent != dentry &&
                 (bpf_core_field_exists(((struct backing_file *)0)->user_path) || dentry->d_inode == inode);
    if (plain && !filter_may_match(true, file->f_path.mnt, dentry, inode, block->s_dev, kinds))
        return 0;
    return clamp_verdict(decide_file(pointer_to_address(file), STAGE_OPEN));
}

/* Whether this is debugfs's sched/preempt, opened for writing. See user/loader/preemption.h. */
INLINE bool can_switch_preemption(const struct file *file)
{
    const __u64 name = 0x0074706d65657270; /* "preempt" and its NUL, the first byte lowest */
    return file->f_mode & FMODE_WRITE && file->f_inode->i_sb->s_magic == DEBUGFS_MAGIC &&
           name_word(file->f_path.dentry, 0) == name;
}

HOOK(file_open)
{
    const struct file *file = ARGUMENT(file, 0);
    if (uses_fmod_ret && can_switch_preemption(file))
        return -EBUSY;
    if (__builtin_expect(shared.probe_tid != 0, 0))
        record_inode_identity(pointer_to_address(file->f_inode), pointer_to_address(file->f_path.dentry));
    __u64 mode = guard_mode();
    return mode ? check_file(file, mode) : 0;
}

HOOK(file_receive)
{
    const struct file *file = ARGUMENT(file, 0);
    if (!guard_mode() || !(file->f_mode & (FMODE_READ | FMODE_WRITE)))
        return 0;
    return clamp_verdict(decide_file(pointer_to_address(file), STAGE_PATH));
}

/* Where a link leads is denied by a rule of its own, but only once user space has seen the link. */
int evaluate_link(struct scratch *scratch);
GLOBAL int evaluate_link(struct scratch *scratch)
{
    if (!scratch)
        return CAUSE_TOO_DEEP;
    int cause = evaluate_path(scratch);
    return match_result_has_descendant(&scratch->match_result, NULL, DESCENDANT_ALLOW, false) ? CAUSE_NONE
                                                                                              : cause;
}

HOOK(inode_follow_link)
{
    const struct dentry *link = ARGUMENT(dentry, 0);
    __u64 mode = guard_mode();
    if (!mode || (!(mode & MODE_ALL_READS) &&
                  !filter_may_match(false, NULL, link, ARGUMENT(inode, 1), link->d_sb->s_dev, FILTER_READ)))
        return 0;
    return evaluate_request(&(struct access_request){.path.dentry = pointer_to_address(link),
                                                     .kind = KIND_READ,
                                                     .stage = STAGE_INODE},
                            evaluate_link);
}
