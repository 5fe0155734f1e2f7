/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Creating, removing, linking, renaming and changing files.
 *
 * The inode_* hooks are always there, and also see what overlayfs does to its upper layer, but they get
 * no mount, so only the pass by identity. The path_* hooks add the pass by name where the kernel has them. */
#include "bpf/lsm/guard.h"

#define RENAME_EXCHANGE 2

/* A new link must not supply the content of a reserved path below its name. */
int evaluate_new_link(struct scratch *scratch);
GLOBAL int evaluate_new_link(struct scratch *scratch)
{
    if (!scratch)
        return CAUSE_TOO_DEEP;
    int cause = evaluate_path(scratch);
    return cause || !match_result_has_descendant(&scratch->match_result, NULL, DESCENDANT_RESERVED, false)
               ? cause
               : CAUSE_MOVES_RULES;
}

INLINE bool gains_socket_grant(const struct scratch *scratch)
{
    return scratch->match_result.state.denied[GRANT_SOCKET] && !scratch->source.state.denied[GRANT_SOCKET];
}

int evaluate_move(struct scratch *scratch);
GLOBAL int evaluate_move(struct scratch *scratch)
{
    if (!scratch)
        return CAUSE_TOO_DEEP;
    int cause = evaluate_path(scratch);
    if (cause)
        return cause;
    bpf_probe_read_kernel(&scratch->source, sizeof(scratch->source), &scratch->match_result);
    scratch->target = scratch->request.to;
    match_path(scratch, scratch->target.mount, scratch->target.dentry, 0);
    cause = get_deny_cause(scratch, DENIES_WRITE);
    if (cause)
        return cause;

    __u64 type = get_file_type(scratch->request.path.dentry);
    if (type == TYPE_LINK)
        return match_result_has_descendant(&scratch->match_result, NULL, DESCENDANT_RESERVED, false)
                   ? CAUSE_MOVES_RULES
                   : CAUSE_NONE;
    if (type != TYPE_DIRECTORY)
        return type == TYPE_SOCKET && gains_socket_grant(scratch) ? CAUSE_SOCKET : CAUSE_NONE;
    /* On EXDEV, mv copies the files one by one, and each is evaluated. */
    scratch->error = -EXDEV;
    if (match_result_has_descendant(&scratch->match_result, &scratch->source, DESCENDANT_RESERVED, true) ||
        gains_socket_grant(scratch))
        return CAUSE_MOVES_RULES;
    scratch->target = scratch->request.path;
    return match_result_has_descendant(&scratch->source, &scratch->match_result, DESCENDANT_DENY, true)
               ? CAUSE_MOVES_RULES
               : CAUSE_NONE;
}

/* The fast path, for a dentry whose inode can be absent. */
int needs_evaluation(__u64 mount, __u64 dentry);
GLOBAL int needs_evaluation(__u64 mount, __u64 dentry)
{
    __u64 block = PEEK(dentry, dentry, d_sb), inode = PEEK(dentry, dentry, d_inode);
    __u32 device = (__u32)PEEK(super_block, block, s_dev);
    return get_filesystem_deny_cause(PEEK(super_block, block, s_magic), true) ||
           guard_mode() & MODE_ALL_WRITES || filter_has(filter_device_key(device), FILTER_WRITE) ||
           (inode && filter_has(filter_inode_key(device, PEEK(inode, inode, i_ino)), FILTER_WRITE)) ||
           filter_walk(mount, dentry, FILTER_WRITE);
}

INLINE struct access_request make_request(__u64 mount, __u64 dentry)
{
    return (struct access_request){
        .path = {mount, dentry},
        .kind = KIND_WRITE,
        .stage = mount ? STAGE_PATH : STAGE_INODE,
        .cause = get_filesystem_deny_cause(get_fs_magic(dentry), true),
    };
}

INLINE int decide_change(__u64 mount, __u64 dentry)
{
    if (!needs_evaluation(mount, dentry))
        return 0;
    struct access_request request = make_request(mount, dentry);
    return evaluate_request(&request, evaluate_path);
}

INLINE int check_change(const struct vfsmount *start, const struct dentry *subject)
{
    return guard_mode() ? decide_change(get_mount(start), pointer_to_address(subject)) : 0;
}

GLOBAL int decide_inode_ioctl(__u64 file)
{
    return decide_change(PEEK(file, file, f_path.mnt) - OFFSET(mount, mnt), PEEK(file, file, f_path.dentry));
}

INLINE int check_symlink(const struct vfsmount *start, const struct dentry *subject)
{
    if (!guard_mode())
        return 0;
    struct access_request request = make_request(get_mount(start), pointer_to_address(subject));
    return evaluate_request(&request, evaluate_new_link);
}

/* Returns an error, 0, or 1 when the move is allowed and some session may have to track the inode. */
int decide_move(__u64 mount, __u64 from, __u64 to);
GLOBAL int decide_move(__u64 mount, __u64 from, __u64 to)
{
    bool guarded = guard_mode() != 0, tracks = mount || !has_path_hooks;
    if (!guarded && !tracks)
        return 0;
    bool may_match = needs_evaluation(mount, from);
    struct access_request request = make_request(mount, from);
    request.to = (struct path_ref){mount, to};
    if (guarded && (may_match || get_file_type(from) != TYPE_FILE || needs_evaluation(mount, to))) {
        int verdict = evaluate_request(&request, evaluate_move);
        if (verdict)
            return verdict;
    }
    return may_match && tracks;
}

/* `denies` are the classes that stay with the file. */
INLINE int check_move(__u64 mount, __u64 from, __u64 to, __u32 denies)
{
    int verdict = decide_move(mount, from, to);
    return verdict > 0 ? track_inode(mount, from, to, denies) : verdict;
}

INLINE int check_link(const struct vfsmount *mount, const struct dentry *from, const struct dentry *to)
{
    return clamp_verdict(
        check_move(get_mount(mount), pointer_to_address(from), pointer_to_address(to), DENIES_WRITE));
}

/* A file that is renamed away from a write-protected name no longer needs the protection. */
INLINE int check_rename(const struct vfsmount *start, const struct dentry *old, const struct dentry *new,
                        __u64 flags)
{
    __u64 mount = get_mount(start), from = pointer_to_address(old), to = pointer_to_address(new);
    int verdict = check_move(mount, from, to, DENIES_READ);
    if (!verdict && flags & RENAME_EXCHANGE)
        verdict = check_move(mount, to, from, DENIES_READ);
    return clamp_verdict(verdict);
}

/* clang-format off */
HOOK(inode_create)      { return check_change(NULL, ARGUMENT(dentry, 1)); }
HOOK(inode_mknod)       { return check_change(NULL, ARGUMENT(dentry, 1)); }
HOOK(inode_mkdir)       { return check_change(NULL, ARGUMENT(dentry, 1)); }
HOOK(inode_unlink)      { return check_change(NULL, ARGUMENT(dentry, 1)); }
HOOK(inode_rmdir)       { return check_change(NULL, ARGUMENT(dentry, 1)); }
HOOK(inode_setxattr)    { return check_change(NULL, ARGUMENT(dentry, 1)); }
HOOK(inode_removexattr) { return check_change(NULL, ARGUMENT(dentry, 1)); }
HOOK(inode_set_acl)     { return check_change(NULL, ARGUMENT(dentry, 1)); }
HOOK(inode_remove_acl)  { return check_change(NULL, ARGUMENT(dentry, 1)); }
HOOK(inode_symlink)     { return check_symlink(NULL, ARGUMENT(dentry, 1)); }
HOOK(inode_link)        { return check_link(NULL, ARGUMENT(dentry, 0), ARGUMENT(dentry, 2)); }

HOOK(path_mknod)    { return check_change(ARGUMENT(path, 0)->mnt, ARGUMENT(dentry, 1)); }
HOOK(path_mkdir)    { return check_change(ARGUMENT(path, 0)->mnt, ARGUMENT(dentry, 1)); }
HOOK(path_unlink)   { return check_change(ARGUMENT(path, 0)->mnt, ARGUMENT(dentry, 1)); }
HOOK(path_rmdir)    { return check_change(ARGUMENT(path, 0)->mnt, ARGUMENT(dentry, 1)); }
HOOK(path_truncate) { return check_change(ARGUMENT(path, 0)->mnt, ARGUMENT(path, 0)->dentry); }
HOOK(path_chmod)    { return check_change(ARGUMENT(path, 0)->mnt, ARGUMENT(path, 0)->dentry); }
HOOK(path_chown)    { return check_change(ARGUMENT(path, 0)->mnt, ARGUMENT(path, 0)->dentry); }
HOOK(path_symlink)  { return check_symlink(ARGUMENT(path, 0)->mnt, ARGUMENT(dentry, 1)); }
HOOK(path_link)     { return check_link(ARGUMENT(path, 1)->mnt, ARGUMENT(dentry, 0), ARGUMENT(dentry, 2)); }
/* clang-format on */

HOOK(inode_file_setattr)
{
    return check_change(NULL, ARGUMENT(dentry, 0));
}

HOOK(inode_setattr)
{
    const struct dentry *first = ARGUMENT(dentry, 0), *second = ARGUMENT(dentry, 1);
    barrier_var(first);
    barrier_var(second);
    return check_change(NULL, setattr_has_idmap ? second : first);
}

/* The hook is called once for each direction of an exchange; its security_* function only once. */
HOOK(inode_rename)
{
    return check_rename(NULL, ARGUMENT(dentry, 1), ARGUMENT(dentry, 3), rename_has_flags ? arguments[4] : 0);
}

HOOK(path_rename)
{
    return check_rename(ARGUMENT(path, 0)->mnt, ARGUMENT(dentry, 1), ARGUMENT(dentry, 3), arguments[4]);
}
