#include "os/mount.h"

#include <fcntl.h>

#include "os/file.h"

int mount_copy(int directory, const char *name, unsigned attributes)
{
    AUTO(close)
    int tree = negative_errno(open_tree(directory, name,
                                        OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE | AT_EMPTY_PATH |
                                            AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT));
    TRY(tree);
    struct mount_attr change = {.attr_set = attributes};
    if (attributes)
        TRY(negative_errno(mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &change, sizeof(change))));
    return TAKE_FD(tree);
}

int mount_new(const char *type, const char *const *options, unsigned attributes)
{
    AUTO(close) int context = negative_errno(fsopen(type, FSOPEN_CLOEXEC));
    TRY(context);
    for (; options && options[0]; options += 2)
        TRY(negative_errno(fsconfig(context, FSCONFIG_SET_STRING, options[0], options[1], 0)));
    TRY(negative_errno(fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0)));
    return negative_errno(fsmount(context, FSMOUNT_CLOEXEC, attributes));
}

int mount_attach(int tree, int directory, const char *name)
{
    TRY(tree);
    return negative_errno(
        move_mount(tree, "", directory, name, MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH));
}

int mount_bind(int from, const char *from_name, int to, const char *to_name, unsigned attributes)
{
    AUTO(close) int tree = mount_copy(from, from_name, attributes);
    return mount_attach(tree, to, to_name);
}

void mount_remove(int directory, const char *name)
{
    AUTO(free) char *base = fd_path(directory);
    AUTO(free) char *path = xasprintf("%s/%s", base, name);
    while (umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW) == 0)
        continue;
}

int mount_share(int tree)
{
    struct mount_attr change = {.propagation = MS_SHARED};
    return negative_errno(mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &change, sizeof(change)));
}

int mount_temporary(int directory, const char *name)
{
    AUTO(close) int tree = mount_new("tmpfs", (const char *[]){"mode", "1777", NULL}, MOUNT_WRITABLE);
    TRY(mount_attach(tree, directory, name));
    return TAKE_FD(tree);
}
