#include "sandbox/mount_tree.h"

#include <limits.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/statvfs.h>

#include "base/path.h"
#include "bpf/include/layout.h"
#include "os/file.h"
#include "os/mount.h"
#include "policy/paths/walk.h"
#include "sandbox/host_namespace.h"

/* Each entry of a synthetic directory costs a mount. A larger one gets mounts only on denied entries. */
#define MAX_SYNTHETIC_ENTRIES 2000

typedef struct {
    int real, visible; /* the directory in the host's tree and in the session's; see mount_private_entry() */
    int synthetic;     /* its writable copy in the scratch tmpfs, or -1 if the session sees the real one */
    bool writable;     /* for the session */
    const MountDecision *decision;
} Directory;

static void directory_clear_auto(Directory *directory)
{
    close_auto(&directory->real);
    close_auto(&directory->visible);
    close_auto(&directory->synthetic);
}

static bool is_private(const Directory *directory)
{
    return directory->decision->action == MOUNT_PRIVATE_DIRECTORY;
}

/* Each mount_*() below returns -errno, 0, or GUARDED if a mount enforces a rule at or below the entry. */
#define GUARDED 1

static int mount_entry(MountTree *tree, const Directory *parent, const char *name, int type);

#define MODE_LISTABLE 0555
#define MODE_TRAVERSE_ONLY 0111

static mode_t get_synthetic_mode(const MountDecision *decision)
{
    return path_access(&decision->match) == ACCESS_NONE ? MODE_TRAVERSE_ONLY : MODE_LISTABLE;
}

static char *get_scratch_path(const MountTree *tree)
{
    return xasprintf("root%s", tree->path.data);
}

static bool is_synthetic(const MountTree *tree, int directory, const char *name, struct stat *ret)
{
    return negative_errno(fstatat(directory, name, ret, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)) == 0 &&
           ret->st_dev == tree->scratch_device;
}

/* Renames the current path of the scratch tree out of the way, and removes it if it is empty. */
static int discard_scratch_entry(void *context)
{
    const MountTree *tree = context;
    AUTO(free) char *path = get_scratch_path(tree);
    AUTO(free) char *old_name = xasprintf("old-%08x%08x", arc4random(), arc4random());
    TRY(negative_errno(renameat(tree->scratch, path, tree->scratch, old_name)));
    if (unlinkat(tree->scratch, old_name, 0) < 0)
        unlinkat(tree->scratch, old_name, AT_REMOVEDIR);
    return 0;
}

/* Clears the current path in the scratch tree, and makes its parents. */
static int clear_scratch_path(const MountTree *tree, const Directory *parent, const char *name)
{
    AUTO(free) char *path = get_scratch_path(tree);
    if (tree->is_live) {
        if (parent->synthetic >= 0)
            mount_remove(parent->visible, name);
        /* It can still be a mount point in a synthetic directory that a later mount has covered. */
        if (discard_scratch_entry((void *)tree) == -EBUSY)
            TRY(host_namespace_run(discard_scratch_entry, (void *)tree));
    }
    for (char *slash = path; parent->synthetic < 0 && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdirat(tree->scratch, path, 0755) < 0 && errno != EEXIST)
            return -errno;
        *slash = '/';
    }
    return 0;
}

/* Creates an empty directory, or a file with `content`, and mounts it at the current path. */
static int mount_synthetic(const MountTree *tree, const Directory *parent, const char *name, mode_t mode,
                           Bytes content)
{
    AUTO(free) char *path = get_scratch_path(tree);
    TRY(clear_scratch_path(tree, parent, name));
    if (S_ISDIR(mode))
        TRY(negative_errno(mkdirat(tree->scratch, path, mode & 0777)));
    else
        TRY(file_create(tree->scratch, path, mode & 07777, content));
    if (parent->synthetic >= 0)
        return 0;
    bool is_writable_override = mode & S_ISVTX && mode & S_IWUSR;
    return mount_bind(tree->scratch, path, parent->visible, name,
                      is_writable_override ? MOUNT_WRITABLE : MOUNT_READ_ONLY);
}

static int mount_inaccessible(const MountTree *tree, const Directory *parent, const char *name, int type)
{
    struct stat visible;
    if (tree->is_live && is_synthetic(tree, parent->visible, name, &visible) &&
        (visible.st_mode & 0777) == 0 && S_ISDIR(visible.st_mode) == (type == DT_DIR))
        return GUARDED;
    /* A covered synthetic entry is a mount point, so clear_scratch_path() could not rename it later. */
    if (tree->is_live && parent->synthetic < 0) {
        AUTO(free) char *path = get_scratch_path(tree);
        AUTO(free) char *old_name = xasprintf("old-%08x%08x", arc4random(), arc4random());
        (void)renameat(tree->scratch, path, tree->scratch, old_name);
    }
    if (parent->synthetic >= 0)
        TRY(mount_synthetic(tree, parent, name, type == DT_DIR ? S_IFDIR : S_IFREG, bytes_from_string("")));
    else
        TRY(mount_bind(tree->scratch, type == DT_DIR ? "directory" : "file", parent->visible, name,
                       MOUNT_READ_ONLY));
    return GUARDED;
}

static int copy_link(const MountTree *tree, const Directory *parent, const char *name)
{
    char target[PATH_MAX] = "";
    TRY(negative_errno(readlinkat(parent->real, name, target, sizeof(target) - 1)));
    TRY(clear_scratch_path(tree, parent, name));
    return negative_errno(symlinkat(target, parent->synthetic, name));
}

static bool is_real_visible(const Directory *parent, const char *name)
{
    struct stat real, visible;
    return negative_errno(fstatat(parent->real, name, &real, AT_SYMLINK_NOFOLLOW)) == 0 &&
           negative_errno(fstatat(parent->visible, name, &visible, AT_SYMLINK_NOFOLLOW)) == 0 &&
           real.st_dev == visible.st_dev && real.st_ino == visible.st_ino;
}

static bool is_writable(int directory, const char *name)
{
    struct statvfs status;
    AUTO(close) int fd = negative_errno(openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
    return fd < 0 || fstatvfs(fd, &status) < 0 || !(status.f_flag & ST_RDONLY);
}

static int mount_real(const MountTree *tree, const Directory *parent, const char *name, int type,
                      bool writable)
{
    unsigned attributes = writable ? MOUNT_WRITABLE : MOUNT_READ_ONLY;
    if (parent->synthetic >= 0 && !(tree->is_live && is_real_visible(parent, name))) {
        if (type == DT_LNK)
            return copy_link(tree, parent, name);
        TRY(mount_synthetic(tree, parent, name, type == DT_DIR ? S_IFDIR | 0755 : S_IFREG | 0644,
                            bytes_from_string("")));
        return mount_bind(parent->real, name, parent->visible, name, attributes);
    }
    struct stat status;
    if (is_private(parent) && !(tree->is_live && is_real_visible(parent, name))) {
        if (tree->is_live && is_synthetic(tree, parent->visible, name, &status))
            mount_remove(parent->visible, name);
        return mount_bind(parent->real, name, parent->visible, name, attributes);
    }
    /* Undo a synthetic mount whose rule has been removed. */
    if (tree->is_live && parent->synthetic < 0 && is_synthetic(tree, parent->visible, name, &status)) {
        if (parent->writable && !writable) {
            TRY(mount_bind(parent->real, name, parent->visible, name, attributes));
            return GUARDED;
        }
        mount_remove(parent->visible, name);
    }
    /* A writable directory is bound only at the start: a later bind would omit the mounts below it. */
    if (writable && (parent->writable || tree->is_live))
        return 0;
    if (writable)
        return mount_bind(parent->real, name, parent->visible, name, attributes);
    if (!parent->writable && !(tree->is_live && type != DT_LNK && is_writable(parent->visible, name)))
        return 0;
    if (!tree->is_live || is_writable(parent->visible, name))
        TRY(mount_bind(parent->visible, name, parent->visible, name, attributes));
    return GUARDED;
}

static int watch_directory(MountTree *tree, int directory)
{
    if (path_strip_prefix(tree->path.data, "/proc") || path_strip_prefix(tree->path.data, "/dev"))
        return 0;
    AUTO(free) char *path = fd_path(directory);
    int wd = negative_errno(
        inotify_add_watch(tree->changes, path, IN_CREATE | IN_MOVE | IN_DELETE | IN_ONLYDIR | IN_MASK_ADD));
    if (wd == -EACCES) /* a directory with only search permission */
        return 0;
    if (wd == -ENOSPC)
        return diagnostics_set_error(tree->diagnostics, wd,
                                     "cannot watch %s: raise fs.inotify.max_user_watches", tree->path.data);
    TRY(wd);
    while (tree->watched_paths.len <= (size_t)wd)
        VEC_PUSH(&tree->watched_paths, NULL);
    string_replace(&tree->watched_paths.items[wd], tree->path.data);
    return 0;
}

static int mount_entries(MountTree *tree, const Directory *directory)
{
    const MountDecision *decision = directory->decision;
    int guarded = 0;
    AUTO(map_clear) Map named = {};
    AUTO(strings_clear) Strings names = {};
    TRY(watch_directory(tree, directory->real));
    plan_list_names(&tree->plan, tree->path.data, decision, &names);
    if (tree->is_live && is_private(directory))
        private_mounts_list_names(&tree->private_mounts, tree->path.data, &names);
    VEC_EACH(name, &names) {
        map_add(&named, 0, bytes_from_string(*name));
        int r = mount_entry(tree, directory, *name, entry_type(directory->real, *name));
        TRY(r);
        guarded |= r;
    }

    /* In a live session, an entry that was shown may have to be hidden. */
    bool is_sparse = !tree->is_live && decision->action == MOUNT_TRAVERSE_ONLY &&
                     path_access(&decision->match) != ACCESS_NONE;
    AUTO(listing_clear) DirectoryListing listing = {};
    /* At the start, nothing has to be done there for a file that no rule mentions. */
    bool is_plain = !tree->is_live && directory->synthetic < 0 &&
                    (decision->action == MOUNT_REAL_WRITABLE || decision->action == MOUNT_REAL_READ_ONLY);
    if (decision->by_wildcard && is_plain &&
        walk_needs_no_listing(tree->plan.paths, &decision->match, directory->real))
        return guarded;
    if (decision->by_wildcard ||
        ((directory->synthetic >= 0 || decision->action == MOUNT_TRAVERSE_ONLY) && !is_sparse)) {
        int r = listing_read(directory->real, ".", &listing);
        if (r < 0 && directory->synthetic < 0)
            return r;
    }
    VEC_EACH(entry, &listing.entries) {
        if (is_plain && entry->type == DT_REG &&
            !rule_tree_matches_name(tree->plan.paths, &decision->match, entry->name))
            continue;
        if (map_get(&named, 0, bytes_from_string(entry->name)))
            continue;
        int r = mount_entry(tree, directory, entry->name, entry->type);
        TRY(r);
        guarded |= r;
    }
    return guarded;
}

/* Opens `name` in both trees. Reads its state from the mounts, so that no cached state can go stale. */
static int open_directory(const MountTree *tree, int real_parent, int visible_parent, const char *name,
                          const MountDecision *decision, Directory *ret)
{
    *ret = (Directory){
        .real = directory_open(real_parent, name), .visible = -1, .synthetic = -1, .decision = decision};
    TRY(ret->real);
    if (is_private(ret))
        return 0;
    ret->visible = directory_open(visible_parent, name);
    TRY(ret->visible);
    if (!is_synthetic(tree, ret->visible, "", &(struct stat){})) {
        ret->writable = decision->action == MOUNT_REAL_WRITABLE || decision->action == MOUNT_SESSION_OWNED;
        return 0;
    }
    AUTO(free) char *path = get_scratch_path(tree);
    ret->synthetic = directory_open(tree->scratch, path);
    return ret->synthetic;
}

static int mount_children(MountTree *tree, const Directory *parent, const char *name,
                          const MountDecision *decision)
{
    AUTO(directory_clear) Directory directory;
    TRY(open_directory(tree, parent->real, parent->visible, name, decision, &directory));
    return mount_entries(tree, &directory);
}

static bool needs_synthetic_directory(const MountTree *tree, const Directory *parent, const char *name,
                                      const MountDecision *decision)
{
    /* A visible directory can be a process's working directory, so its entries get separate mounts. A new
     * one is synthetic, so that it is never visible without its mounts. */
    struct stat status;
    if (tree->is_live && !is_synthetic(tree, parent->visible, name, &status) &&
        ((parent->synthetic < 0 && !is_private(parent)) || is_real_visible(parent, name)))
        return false;
    if (decision->action != MOUNT_REAL_READ_ONLY ||
        !(decision->below & EFFECTS_HIDE || decision->has_required_below))
        return decision->action == MOUNT_TRAVERSE_ONLY;
    AUTO(close) int real = directory_open(parent->real, name);
    AUTO(listing_clear) DirectoryListing listing = {};
    return real >= 0 &&
           (tree->is_live || plan_needs_synthetic_directory(&tree->plan, tree->path.data, decision, real)) &&
           listing_read(real, ".", &listing) >= 0 && listing.entries.len <= MAX_SYNTHETIC_ENTRIES;
}

/* A mount point cannot be renamed, so the guarded files below keep the names that their rules match. */
static int prevent_rename(const MountTree *tree, const Directory *parent, const char *name)
{
    struct statx status;
    TRY(negative_errno(statx(parent->visible, name, AT_SYMLINK_NOFOLLOW, 0, &status)));
    /* In a live session, it would hide the mounts that processes are using from later updates. */
    if (!(status.stx_attributes & STATX_ATTR_MOUNT_ROOT) && !tree->is_live)
        TRY(mount_bind(parent->visible, name, parent->visible, name, 0));
    return GUARDED;
}

static int mount_directory(MountTree *tree, const Directory *parent, const char *name,
                           const MountDecision *decision)
{
    struct stat status;
    bool has_synthetic =
        tree->is_live && is_synthetic(tree, parent->visible, name, &status) && S_ISDIR(status.st_mode);
    int guarded = 0;
    if (decision->action == MOUNT_SESSION_OWNED) {
        if (tree->is_live)
            return 0;
        if (parent->synthetic >= 0)
            TRY(mount_synthetic(tree, parent, name, S_IFDIR | 0755, bytes_from_string("")));
        TRY(mount_bind(parent->real, name, parent->visible, name, 0));
    } else if (has_synthetic &&
               ((status.st_mode & 0777) == MODE_LISTABLE || (status.st_mode & 0777) == MODE_TRAVERSE_ONLY)) {
        AUTO(free) char *path = get_scratch_path(tree);
        TRY(negative_errno(fchmodat(tree->scratch, path, get_synthetic_mode(decision), 0)));
        guarded = GUARDED;
    } else if (has_synthetic && decision->action == MOUNT_REAL_WRITABLE && decision->below & EFFECTS_DENY) {
        return GUARDED; /* unmounting it would expose the denied files inside */
    } else if (needs_synthetic_directory(tree, parent, name, decision)) {
        TRY(mount_synthetic(tree, parent, name, S_IFDIR | get_synthetic_mode(decision),
                            bytes_from_string("")));
        guarded = GUARDED;
    } else if (decision->action == MOUNT_TRAVERSE_ONLY) {
        guarded = GUARDED;
    } else {
        guarded = mount_real(tree, parent, name, DT_DIR, decision->action == MOUNT_REAL_WRITABLE);
        TRY(guarded);
        if (!decision->below && !decision->has_required_below)
            return guarded;
    }

    int r = mount_children(tree, parent, name, decision);
    /* Hide a directory that cannot be scanned, since the session could guess the names in it. */
    if (r == -EACCES || r == -EPERM || r == -ENAMETOOLONG)
        return mount_inaccessible(tree, parent, name, DT_DIR);
    TRY(r);
    if (r == GUARDED && parent->writable &&
        (decision->has_state_below ||
         rule_tree_get_subtree_effects(tree->plan.paths, &decision->match).by_position))
        return prevent_rename(tree, parent, name);
    return guarded | r;
}

/* Where the file broker stages writes to it, an override looks as writable as the real file. */
static mode_t get_override_mode(const MountTree *tree, const FileOverride *override)
{
    PathMatch match;
    struct stat real;
    if (override->is_denied)
        return S_IFREG;
    rule_tree_match(tree->plan.paths, override->path, &match);
    if (!path_is_granted(&match) || match.state.denied[DENY_WRITE] || stat(override->path, &real) < 0)
        return OVERRIDE_FILE_MODE;
    return OVERRIDE_FILE_MODE | S_IWUSR | (real.st_mode & 0777);
}

static bool is_mounted_as_private(const MountTree *tree)
{
    const PrivateEntry *entry = private_mounts_find(&tree->private_mounts, tree->path.data);
    return entry && entry->is_private_directory;
}

static bool is_new_private_root(const MountTree *tree, const MountDecision *decision)
{
    return !is_mounted_as_private(tree) && streq(tree->path.data, decision->hiding_root->path);
}

static int mount_private_directory(MountTree *tree, const Directory *parent, const char *name,
                                   const MountDecision *decision)
{
    if (is_new_private_root(tree, decision)) {
        if (parent->synthetic >= 0)
            TRY(mount_synthetic(tree, parent, name, S_IFDIR | 0755, bytes_from_string("")));
        TRY(private_mounts_attach_root(&tree->private_mounts, decision->hiding_root, parent->visible, name));
    }
    if (streq(tree->path.data, tree->plan.working_directory))
        TRY(private_mounts_make_directory(&tree->private_mounts, tree->path.data));
    int r = mount_children(tree, parent, name, decision);
    /* What cannot be scanned stays hidden. */
    return (r == -EACCES || r == -EPERM || r == -ENAMETOOLONG) && !tree->diagnostics->error ? 0 : r;
}

static int apply_decision(MountTree *tree, const Directory *parent, const char *name, int type,
                          const MountDecision *decision)
{
    struct stat status;
    if (decision->action == MOUNT_NOTHING && parent->synthetic >= 0)
        return tree->is_live ? clear_scratch_path(tree, parent, name) : 0;
    if (decision->action == MOUNT_NOTHING)
        return mount_inaccessible(tree, parent, name, type);
    if (decision->action == MOUNT_PRIVATE_DIRECTORY)
        return mount_private_directory(tree, parent, name, decision);
    if (decision->action == MOUNT_OVERRIDE) {
        if (!tree->is_live || !is_synthetic(tree, parent->visible, name, &status))
            TRY(mount_synthetic(tree, parent, name, get_override_mode(tree, decision->override),
                                buffer_bytes(&decision->override->content)));
        return GUARDED;
    }
    if (decision->action == MOUNT_INACCESSIBLE) {
        if (type == DT_LNK && (path_link_is_passable(tree->plan.paths, &decision->match) ||
                               mount_plan_leads_to_override(&tree->plan, tree->path.data)))
            return mount_real(tree, parent, name, type, /* writable= */ false);
        return mount_inaccessible(tree, parent, name, type);
    }
    if (type == DT_DIR)
        return mount_directory(tree, parent, name, decision);
    /* A link in the path of a write deny becomes a mount point, so that it cannot be replaced. */
    bool is_pinned =
        type == DT_LNK && rule_tree_get_subtree_effects(tree->plan.paths, &decision->match).by_position &
                              EFFECT(PATH_DENY_WRITE);
    return mount_real(tree, parent, name, type, decision->action == MOUNT_REAL_WRITABLE && !is_pinned);
}

/* A private directory is created, and opened in the session's tree, only for an entry that needs a mount. */
static int mount_private_entry(MountTree *tree, const Directory *parent, const char *name, int type,
                               const MountDecision *decision)
{
    PrivateMounts *mounts = &tree->private_mounts;
    bool is_ancestor = decision->action == MOUNT_PRIVATE_DIRECTORY && !is_new_private_root(tree, decision);
    if (decision->action == MOUNT_NOTHING || is_ancestor) {
        if (private_mounts_find(mounts, tree->path.data) && !is_mounted_as_private(tree))
            private_mounts_remove(mounts, tree->path.data, /* keeps_linked_directories= */ false);
        return is_ancestor ? mount_private_directory(tree, parent, name, decision) : 0;
    }
    AUTO(close) int visible = private_mounts_prepare(mounts, tree->path.data, parent->real, type);
    TRY(visible);
    Directory prepared = *parent;
    prepared.visible = visible;
    return apply_decision(tree, &prepared, name, type, decision);
}

static int mount_current_path(MountTree *tree, const Directory *parent, const char *name, int type)
{
    PathMatch match;
    rule_tree_step(tree->plan.paths, &parent->decision->match, bytes_from_string(name), &match);
    if (tree->is_live && staged_mounts_find_above(tree->staged, tree->path.data))
        return 0;
    if (type < 0 && parent->synthetic >= 0 && tree->is_live)
        TRY(clear_scratch_path(tree, parent, name));
    if (type < 0 && is_private(parent) && tree->is_live)
        private_mounts_remove(&tree->private_mounts, tree->path.data, /* keeps_linked_directories= */ true);
    if (type == -EACCES && parent->synthetic < 0 && parent->writable)
        return type;
    if (type < 0)
        return tree->diagnostics->error ? type : 0;
    if (tree->path.len >= PATH_MAX - sizeof("root"))
        return -ENAMETOOLONG;

    MountDecision decision;
    plan_decide(&tree->plan, tree->path.data, type, &match, &decision);
    private_mounts_adjust_decision(&tree->private_mounts, &tree->plan, tree->path.data, &decision);
    int r = is_private(parent) ? mount_private_entry(tree, parent, name, type, &decision)
                               : apply_decision(tree, parent, name, type, &decision);
    /* The host removed or replaced the entry meanwhile, and an inotify event will follow. */
    if (error_is_absent(r) || r == -ELOOP || (r == -EINVAL && entry_type(parent->real, name) != type))
        return 0;
    TRY_OR(tree->diagnostics, r, "cannot guard %s", tree->path.data);
    return r;
}

static int mount_entry(MountTree *tree, const Directory *parent, const char *name, int type)
{
    size_t length = tree->path.len;
    path_push(&tree->path, bytes_from_string(name));
    int r = mount_current_path(tree, parent, name, type);
    buffer_truncate(&tree->path, length);
    return r;
}

static MountDecision decide_directory(const MountTree *tree, const char *path)
{
    PathMatch match;
    MountDecision decision;
    rule_tree_match(tree->plan.paths, path, &match);
    plan_decide(&tree->plan, path, DT_DIR, &match, &decision);
    private_mounts_adjust_decision(&tree->private_mounts, &tree->plan, path, &decision);
    return decision;
}

int mount_tree_revisit(MountTree *tree, const char *path, const char *name)
{
    MountDecision decision = decide_directory(tree, path);
    if (decision.action == MOUNT_INACCESSIBLE || decision.action == MOUNT_NOTHING)
        return 0;
    buffer_truncate(&tree->path, 0);
    buffer_add_text(&tree->path, path);

    AUTO(directory_clear) Directory directory;
    int r = open_directory(tree, tree->real, tree->root, path + 1, &decision, &directory);
    if (error_is_absent(r) || r == -ELOOP)
        return 0;
    if (r >= 0)
        r = name ? mount_entry(tree, &directory, name, entry_type(directory.real, name))
                 : mount_entries(tree, &directory);
    TRY_OR(tree->diagnostics, r, "cannot guard %s", path);
    return check_resource_exhaustion(tree->diagnostics);
}

/* Rewrites a visible override: a mount if `is_mounted`, else an entry of a synthetic directory. */
static int rewrite_override(const MountTree *tree, const FileOverride *override, bool is_mounted)
{
    AUTO(free) char *path = xasprintf("root%s", override->path);
    Bytes content = buffer_bytes(&override->content);
    if (!is_mounted) {
        TRY(file_create(tree->scratch, "next", get_override_mode(tree, override) & 07777, content));
        return negative_errno(renameat(tree->scratch, "next", tree->scratch, path));
    }
    AUTO(close) int fd = negative_errno(openat(tree->scratch, path, O_WRONLY | O_CLOEXEC));
    TRY(fd);
    TRY(fd_write_all(fd, content));
    TRY(negative_errno(ftruncate(fd, (off_t)content.len)));
    return negative_errno(fchmod(fd, get_override_mode(tree, override) & 07777));
}

int mount_tree_update_override(MountTree *tree, const FileOverride *override)
{
    struct statx visible;
    struct stat synthetic;
    AUTO(free) char *path = xasprintf("root%s", override->path);
    AUTO(free) char *directory = path_join(override->path, "..");
    if (!override->is_overridden &&
        statx(tree->root, override->path + 1, AT_SYMLINK_NOFOLLOW, STATX_INO, &visible) == 0 &&
        is_synthetic(tree, tree->root, override->path + 1, &synthetic) &&
        is_synthetic(tree, tree->scratch, path, &synthetic) && synthetic.st_ino == visible.stx_ino &&
        S_ISREG(synthetic.st_mode))
        TRY_OR(tree->diagnostics,
               rewrite_override(tree, override, visible.stx_attributes & STATX_ATTR_MOUNT_ROOT),
               "cannot update the copy of %s", override->path);
    return mount_tree_revisit(tree, directory, strrchr(override->path, '/') + 1);
}

static int mount_root(MountTree *tree)
{
    struct stat status;
    tree->real = directory_open(AT_FDCWD, "/");
    TRY(tree->real);
    MountDecision decision = decide_directory(tree, "/");
    bool is_root_synthetic = decision.action == MOUNT_TRAVERSE_ONLY ||
                             (decision.action == MOUNT_REAL_READ_ONLY &&
                              plan_needs_synthetic_directory(&tree->plan, "/", &decision, tree->real));
    unsigned attributes = decision.action == MOUNT_REAL_WRITABLE ? MOUNT_WRITABLE : MOUNT_READ_ONLY;
    AUTO(close) int root = is_root_synthetic ? -1 : mount_copy(tree->real, "", attributes);

    tree->scratch = mount_new("tmpfs", NULL, MOUNT_WRITABLE);
    TRY(mount_attach(tree->scratch, tree->real, ""));
    TRY(negative_errno(fstat(tree->scratch, &status)));
    tree->scratch_device = status.st_dev;
    TRY(file_create(tree->scratch, "file", 0, bytes_from_string("")));
    TRY(negative_errno(mkdirat(tree->scratch, "directory", 0)));
    TRY(negative_errno(mkdirat(tree->scratch, "root", get_synthetic_mode(&decision))));
    if (is_root_synthetic)
        root = mount_copy(tree->scratch, "root", MOUNT_READ_ONLY);
    TRY(mount_attach(root, tree->scratch, ""));
    tree->root = TAKE_FD(root);
    return 0;
}

int mount_tree_build(MountTree *tree, const SandboxSpec *spec, PathRuleTree *paths, Diagnostics *diagnostics)
{
    tree->diagnostics = diagnostics;
    TRY(plan_init(&tree->plan, spec, paths, diagnostics));
    tree->changes = negative_errno(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    TRY_OR(diagnostics, tree->changes, "cannot watch files (raise fs.inotify.max_user_instances)");
    TRY_OR(diagnostics, mount_root(tree), "cannot mount the session's root");
    TRY_OR(diagnostics, private_mounts_init(&tree->private_mounts, spec, tree->root, tree->scratch),
           "cannot use %s", spec->policy->directories.state_directory);
    TRY(mount_tree_revisit(tree, "/", NULL));
    if (spec->has_state_directory)
        mount_points_remove_stale(&tree->private_mounts.points);
    tree->is_live = true;
    return 0;
}
