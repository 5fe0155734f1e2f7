#include "sandbox/private_mounts.h"

#include "base/path.h"
#include "os/file.h"
#include "os/mount.h"
#include "policy/project_state.h"

/* The first component of a storage path in the tmpfs. */
#define VOLATILE_NAME "volatile"

/* Attaches `tree` at the new directory `name` of the scratch tmpfs, and opens its mount points. */
static int open_storage(const PrivateMounts *mounts, int tree, const char *name, const char *project_name,
                        MountPoints *ret)
{
    TRY(tree);
    TRY(negative_errno(mkdirat(mounts->scratch, name, 0700)));
    TRY(mount_attach(tree, mounts->scratch, name));
    return mount_points_open(tree, project_name, ret);
}

int private_mounts_init(PrivateMounts *mounts, const SandboxSpec *spec, int session_root, int scratch)
{
    *mounts =
        (PrivateMounts){.session_root = session_root, .scratch = scratch, .state = -1, .volatile_state = -1};
    if (!spec->has_state_directory)
        return 0;
    const BaseDirectories *directories = &spec->policy->directories;
    AUTO(free) char *home = project_state_get_path(directories, PROJECT_STATE_HOME);
    AUTO(close)
    int state_directory =
        negative_errno(open(directories->state_directory, O_PATH | O_DIRECTORY | O_CLOEXEC));
    TRY(state_directory);
    mounts->state = mount_copy(state_directory, "", MOUNT_WRITABLE);
    return open_storage(mounts, mounts->state, "state", basename(home), &mounts->points);
}

static MountPoints *get_points(PrivateMounts *mounts, const char *storage_path)
{
    return path_strip_prefix(storage_path, VOLATILE_NAME) ? &mounts->volatile_points : &mounts->points;
}

PrivateEntry *private_mounts_find(const PrivateMounts *mounts, const char *path)
{
    VEC_EACH(entry, &mounts->entries)
        if (streq(entry->path, path))
            return entry;
    return nullptr;
}

/* Returns the deepest entry that is strictly above `path`, or nullptr. */
static const PrivateEntry *find_ancestor(const PrivateMounts *mounts, const char *path)
{
    const PrivateEntry *deepest = nullptr;
    VEC_EACH(entry, &mounts->entries) {
        const char *rest = path_strip_prefix(path, entry->path);
        if (rest && *rest && (!deepest || strlen(entry->path) > strlen(deepest->path)))
            deepest = entry;
    }
    return deepest;
}

int private_mounts_attach_root(PrivateMounts *mounts, const ViewRoot *root, int parent, const char *name)
{
    bool is_persistent = root->storage_path && mounts->state >= 0;
    if (!is_persistent && mounts->volatile_state < 0) {
        mounts->volatile_state = mount_new("tmpfs", nullptr, MOUNT_WRITABLE);
        TRY(open_storage(mounts, mounts->volatile_state, VOLATILE_NAME, "session", &mounts->volatile_points));
    }
    AUTO(free)
    char *storage_path =
        is_persistent ? xstrdup(root->storage_path) : xasprintf(VOLATILE_NAME "/%zu", mounts->entries.len);
    MountPoints *points = get_points(mounts, storage_path);
    /* The components below the private home are writable for sessions. */
    for (const char *end = storage_path; *end;) {
        end = strchrnul(end + 1, '/');
        AUTO(free) char *prefix = bytes_copy((Bytes){storage_path, (size_t)(end - storage_path)});
        TRY(mount_points_hold(points, prefix, /* is_directory= */ true));
    }
    AUTO(close) int directory = directory_open(points->directory, storage_path);
    TRY(directory);
    AUTO(free) char *directory_path = fd_path(directory);
    if (root->kind == VIEW_ROOT_TEMPORARY)
        TRY(negative_errno(chmod(directory_path, S_ISVTX | 0777)));
    AUTO(close)
    int tree = negative_errno(open_tree(directory, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH));
    TRY(mount_attach(tree, parent, name));

    PrivateEntry *entry =
        private_mounts_find(mounts, root->path); /* it exists if the parent is private too */
    if (!entry)
        entry = VEC_PUSH(&mounts->entries, (PrivateEntry){.path = xstrdup(root->path)});
    string_replace(&entry->storage_path, storage_path);
    entry->is_private_directory = true;
    return 0;
}

/* Whether the mount at `path` has to stay. Unmounting it would disconnect the mounts below, and a process
 * inside could then reach the files that they protect. */
static bool must_keep_mount(const PrivateMounts *mounts, const MountPlan *plan, const char *path,
                            const MountDecision *decision)
{
    struct stat status;
    SubtreeEffects effects = rule_tree_get_subtree_effects(plan->paths, &decision->match);
    return (effects.below & EFFECTS_HIDE || effects.by_position & EFFECT(PATH_ALLOW_WRITE)) &&
           negative_errno(fstatat(mounts->session_root, path + 1, &status, AT_SYMLINK_NOFOLLOW)) == 0 &&
           S_ISDIR(status.st_mode) && status.st_mode & 0777;
}

static bool is_host_file_visible(const PrivateMounts *mounts, const char *path)
{
    struct stat real, visible;
    return negative_errno(lstat(path, &real)) == 0 &&
           negative_errno(fstatat(mounts->session_root, path + 1, &visible, AT_SYMLINK_NOFOLLOW)) == 0 &&
           real.st_dev == visible.st_dev && real.st_ino == visible.st_ino;
}

void private_mounts_adjust_decision(const PrivateMounts *mounts, const MountPlan *plan, const char *path,
                                    MountDecision *decision)
{
    /* The kernel guard may not have loaded a new deny yet. */
    if (decision->needs_loaded_deny && plan->is_reloaded && !is_host_file_visible(mounts, path))
        decision->action = MOUNT_INACCESSIBLE;
    bool is_private = decision->action == MOUNT_PRIVATE_DIRECTORY;
    bool is_hidden = is_private || decision->action == MOUNT_NOTHING;
    const PrivateEntry *entry = private_mounts_find(mounts, path);
    if (entry && entry->is_private_directory) {
        /* A mount on it would cover those inside, so its entries are shown or denied one by one. */
        decision->by_wildcard |= !is_hidden;
        decision->action = MOUNT_PRIVATE_DIRECTORY;
        return;
    }
    if (entry && is_hidden && must_keep_mount(mounts, plan, path, decision)) {
        decision->action = MOUNT_TRAVERSE_ONLY;
        return;
    }
    if (!is_private)
        return;
    const PrivateEntry *ancestor = find_ancestor(mounts, path);
    bool can_be_private = ancestor && ancestor->is_private_directory &&
                          path_strip_prefix(ancestor->path, decision->hiding_root->path);
    if (streq(decision->hiding_root->path, path))
        can_be_private = !plan->is_reloaded;
    if (!can_be_private)
        decision->action = MOUNT_TRAVERSE_ONLY;
}

/* Returns the storage path for `path`, which the caller frees, or nullptr if its parent is not private. */
static char *get_storage_path(const PrivateMounts *mounts, const char *path)
{
    const PrivateEntry *parent = find_ancestor(mounts, path);
    if (!parent || !parent->is_private_directory)
        return nullptr;
    return xasprintf("%s/%s", parent->storage_path, path_strip_prefix(path, parent->path));
}

int private_mounts_make_directory(PrivateMounts *mounts, const char *path)
{
    const PrivateEntry *entry = private_mounts_find(mounts, path);
    if (entry || streq(path, "/"))
        return entry && entry->is_private_directory ? 0 : -ENOENT;
    AUTO(free) char *parent_path = path_join(path, "..");
    TRY(private_mounts_make_directory(mounts, parent_path));
    AUTO(free) char *storage_path = get_storage_path(mounts, path);
    MountPoints *points = get_points(mounts, storage_path);
    TRY(mount_points_hold(points, storage_path, /* is_directory= */ true));

    /* If the session could rename it, the mounts below would lose the paths that their rules match. The
     * kernel refuses that for a mount point anywhere in the namespace. One that is outside the session's tree
     * does not make renames and links across the directory fail with EXDEV. */
    AUTO(close) int directory = directory_open(points->directory, storage_path);
    TRY(directory);
    TRY(mount_bind(directory, "", directory, "", 0));
    VEC_PUSH(&mounts->entries, (PrivateEntry){.path = xstrdup(path),
                                              .storage_path = TAKE(storage_path),
                                              .is_private_directory = true});
    return 0;
}

/* Whether the mount on `name` is of a directory that the host has not deleted. */
static bool is_linked_directory(int parent, const char *name)
{
    struct stat status;
    return negative_errno(fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW)) == 0 &&
           S_ISDIR(status.st_mode) && status.st_nlink > 0;
}

/* Nothing can be mounted on a deleted file, or on one of another type. */
static void unmount_if_replaced(const PrivateMounts *mounts, int parent, const char *name, int real_parent)
{
    struct stat visible, real, scratch;
    if (negative_errno(fstatat(parent, name, &visible, AT_SYMLINK_NOFOLLOW)) < 0 ||
        negative_errno(fstatat(real_parent, name, &real, AT_SYMLINK_NOFOLLOW)) < 0 ||
        negative_errno(fstat(mounts->scratch, &scratch)) < 0)
        return;
    bool is_replaced = visible.st_dev != real.st_dev || visible.st_ino != real.st_ino;
    if (visible.st_dev == scratch.st_dev ? S_ISDIR(visible.st_mode) != S_ISDIR(real.st_mode)
                                         : is_replaced && !is_linked_directory(parent, name))
        mount_remove(parent, name);
}

int private_mounts_prepare(PrivateMounts *mounts, const char *path, int real_parent, int type)
{
    AUTO(free) char *parent_path = path_join(path, "..");
    TRY(private_mounts_make_directory(mounts, parent_path));
    AUTO(close) int parent = directory_open(mounts->session_root, parent_path + 1);
    TRY(parent);
    AUTO(free) char *storage_path = get_storage_path(mounts, path);
    if (private_mounts_find(mounts, path))
        unmount_if_replaced(mounts, parent, basename(path), real_parent);
    else
        VEC_PUSH(&mounts->entries,
                 (PrivateEntry){.path = xstrdup(path), .storage_path = xstrdup(storage_path)});
    int r = mount_points_hold(get_points(mounts, storage_path), storage_path, type == DT_DIR);
    /* The host has put a file in the place of a directory that stays mounted. */
    TRY(r == -EBUSY ? -ENOTDIR : r);
    return TAKE_FD(parent);
}

/* Returns whether the entry is unmounted. */
static bool remove_entry(PrivateMounts *mounts, const PrivateEntry *entry, bool keeps_linked_directories)
{
    AUTO(free) char *parent_path = path_join(entry->path, "..");
    AUTO(close) int parent = directory_open(mounts->session_root, parent_path + 1);
    struct stat visible, scratch;
    const char *name = basename(entry->path);
    if (parent < 0)
        return false;
    if (keeps_linked_directories && is_linked_directory(parent, name) &&
        (fstatat(parent, name, &visible, AT_SYMLINK_NOFOLLOW) < 0 || fstat(mounts->scratch, &scratch) < 0 ||
         visible.st_dev != scratch.st_dev))
        return false;
    mount_remove(parent, name);
    mount_points_release(get_points(mounts, entry->storage_path), entry->storage_path);
    return true;
}

void private_mounts_remove(PrivateMounts *mounts, const char *path, bool keeps_linked_directories)
{
    size_t kept_count = 0;
    VEC_EACH(entry, &mounts->entries) {
        if (!entry->is_private_directory && path_strip_prefix(entry->path, path) &&
            remove_entry(mounts, entry, keeps_linked_directories)) {
            free(entry->path);
            free(entry->storage_path);
        } else {
            mounts->entries.items[kept_count++] = *entry;
        }
    }
    mounts->entries.len = kept_count;
}

int private_mounts_reserve_name(const PrivateMounts *mounts, const char *path, int *ret_lock)
{
    AUTO(free) char *storage_path = get_storage_path(mounts, path);
    if (!storage_path || path_strip_prefix(storage_path, VOLATILE_NAME))
        return 0;
    *ret_lock = mount_points_reserve(mounts->state, storage_path);
    return *ret_lock < 0 ? *ret_lock : 0;
}

void private_mounts_list_names(const PrivateMounts *mounts, const char *path, Strings *into)
{
    VEC_EACH(entry, &mounts->entries) {
        const char *name = path_strip_prefix(entry->path, path);
        if (name && *name && !strchr(name, '/'))
            strings_add_unique(into, name);
    }
}
