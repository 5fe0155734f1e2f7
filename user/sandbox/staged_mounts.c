#include "sandbox/staged_mounts.h"

#include <linux/openat2.h>
#include <sys/sysmacros.h>

#include "base/log.h"
#include "base/path.h"
#include "os/file.h"
#include "os/mount.h"
#include "os/process.h"
#include "sandbox/host_namespace.h"
#include "sandbox/staged_view.h"
#include "staging/file_tree.h"
#include "staging/git_files.h"
#include "staging/sync.h"

/* A removed mount point is not made again at once, since the host may be removing its directory. */
static constexpr int64_t REMOVAL_DELAY_MS = 100;

/* The store's lock, and the capabilities for mounts. */
typedef struct {
    int lock;
    uint64_t previous_capabilities;
} Transaction;

static void transaction_end_auto(const Transaction *transaction)
{
    close_auto(&transaction->lock);
    thread_use_capabilities(transaction->previous_capabilities);
}

static int add_watch(const StagedMounts *staged, int directory, uint32_t mask)
{
    AUTO(free) char *path = fd_path(directory);
    return inotify_add_watch(staged->inotify, path, mask | IN_MASK_ADD);
}

static int lock_store(StagedMounts *staged, bool creates)
{
    if (!staged->store.path) {
        TRY(staging_store_open(staged->directories, creates, &staged->store));
        staged->store_watch = add_watch(staged, staged->store.fd, IN_MOVE);
    }
    return staging_store_lock(&staged->store);
}

/* The result's lock is -errno on failure. */
static Transaction transaction_begin(StagedMounts *staged, bool creates_store)
{
    uint64_t previous = thread_use_capabilities(UINT64_MAX);
    return (Transaction){.lock = lock_store(staged, creates_store), .previous_capabilities = previous};
}

StagedMount *staged_mounts_find(const StagedMounts *staged, const char *path)
{
    VEC_EACH(mount, &staged->mounts)
        if (streq(mount->entry.path, path))
            return mount;
    return nullptr;
}

const StagedMount *staged_mounts_find_above(const StagedMounts *staged, const char *path)
{
    VEC_EACH(mount, &staged->mounts)
        if (path_strip_prefix(path, mount->entry.path))
            return mount;
    return nullptr;
}

bool staged_mounts_exist_below(const StagedMounts *staged, const char *directory)
{
    VEC_EACH(mount, &staged->mounts)
        if (path_strip_prefix(mount->entry.path, directory))
            return true;
    return false;
}

bool staged_mounts_show(const StagedMounts *staged, const char *path, const struct stat *status)
{
    VEC_EACH(mount, &staged->mounts) {
        const char *rest = path_strip_prefix(path, mount->entry.path);
        AUTO(free)
        char *copy_path = rest ? xasprintf("%s/copy%s%s", mount->entry.id, *rest ? "/" : "", rest) : nullptr;
        struct stat copy;
        AUTO(close)
        int fd = rest ? open_restricted(staged->store.fd, copy_path, O_NOFOLLOW, RESOLVE_NO_SYMLINKS) : -1;
        if (fd >= 0 && fstat(fd, &copy) == 0 && copy.st_dev == status->st_dev &&
            copy.st_ino == status->st_ino)
            return true;
    }
    return false;
}

static int open_visible(const StagedMounts *staged, const char *path)
{
    return open_restricted(staged->root, path + 1, O_NOFOLLOW, RESOLVE_NO_SYMLINKS);
}

static int open_copy(const StagedMounts *staged, const StagedMount *mount, int flags)
{
    AUTO(free) char *path = xasprintf("%s/copy", mount->entry.id);
    return negative_errno(openat(staged->store.fd, path, flags | O_NOFOLLOW | O_CLOEXEC, 0));
}

/* Returns -EAGAIN if the session sees something else at the path. */
static int open_mounted_copy(const StagedMounts *staged, const StagedMount *mount)
{
    struct stat visible_status, copy_status;
    AUTO(close) int visible = open_visible(staged, mount->entry.path);
    AUTO(close) int copy = open_copy(staged, mount, O_PATH);
    if (fstat(visible, &visible_status) < 0 || fstat(copy, &copy_status) < 0 ||
        visible_status.st_dev != copy_status.st_dev || visible_status.st_ino != copy_status.st_ino)
        return -EAGAIN;
    return TAKE_FD(visible);
}

static bool is_mounted(const StagedMounts *staged, const StagedMount *mount)
{
    AUTO(close) int copy = open_mounted_copy(staged, mount);
    return copy >= 0;
}

static int open_visible_parent(const StagedMounts *staged, const char *path, const char **ret_name)
{
    return open_parent_directory(staged->root, path + 1, ret_name);
}

static int mount_copy_of(const StagedMounts *staged, StagedMount *mount)
{
    const char *name;
    struct stat status;
    AUTO(close) int parent = open_visible_parent(staged, mount->entry.path, &name);
    AUTO(close) int entry = staging_store_open_entry(&staged->store, &mount->entry);
    TRY(parent);
    TRY(entry);
    TRY(negative_errno(fstatat(entry, "copy", &status, AT_SYMLINK_NOFOLLOW)));
    mount->host_watch = add_watch(staged, parent, IN_MOVE | IN_DELETE);
    mount->copy_watch = S_ISREG(status.st_mode) ? add_watch(staged, entry, IN_CLOSE_WRITE) : -1;
    if (is_mounted(staged, mount))
        return 0;
    int r = S_ISDIR(status.st_mode) ? negative_errno(mkdirat(parent, name, 0755))
                                    : file_create(parent, name, S_ISVTX | 0644, bytes_from_string(""));
    if (r < 0 && r != -EEXIST)
        return r;
    return mount_bind(entry, "copy", parent, name, MOUNT_WRITABLE);
}

/* Leaves an override below the copy in place. */
static void unmount_copy(const StagedMounts *staged, const StagedMount *mount)
{
    const char *name;
    AUTO(close) int parent = open_visible_parent(staged, mount->entry.path, &name);
    struct statx visible;
    if (parent < 0 || statx(parent, name, AT_SYMLINK_NOFOLLOW, 0, &visible) < 0 ||
        makedev(visible.stx_dev_major, visible.stx_dev_minor) == staged->rules->copy_device)
        return;
    AUTO(free) char *directory = fd_path(parent);
    AUTO(free) char *path = xasprintf("%s/%s", directory, name);
    (void)umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW);
}

static void remove_mount_point(const StagedMounts *staged, const char *path)
{
    const char *name;
    struct stat status;
    AUTO(close) int host_parent = open_parent_directory(AT_FDCWD, path, &name);
    AUTO(close) int parent = open_visible_parent(staged, path, &name);
    if (fstatat(host_parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !staging_is_mount_point(&status))
        return;
    mount_remove(parent, name);
    (void)unlinkat(host_parent, name, 0);
}

static void forget_mount(StagedMounts *staged, StagedMount *mount)
{
    staged_entry_clear(&mount->entry);
    *mount = staged->mounts.items[--staged->mounts.len];
}

static bool has_writer(const StagedMounts *staged, const StagedMount *mount)
{
    AUTO(close) int copy = open_copy(staged, mount, O_RDONLY);
    return negative_errno(fcntl(copy, F_SETLEASE, F_RDLCK)) == -EAGAIN;
}

typedef struct {
    const StagingStore *store;
    const StagedEntry *entry;
    PromotionOptions options;
} Promotion;

static int run_promotion(void *context)
{
    const Promotion *promotion = context;
    return staging_promote(promotion->store, promotion->entry, promotion->options);
}

/* A mount point is replaced in one step, since unmounting it first would show readers the old file. */
static int promote(const StagedMounts *staged, const StagedMount *mount, PromotionOptions options)
{
    struct statx visible;
    Promotion promotion = {.store = &staged->store, .entry = &mount->entry, .options = options};
    if (git_file_classify(mount->entry.path) == GIT_FILE_NONE ||
        staging_has_changes(&staged->store, &mount->entry) == 0)
        return 0;
    if (statx(staged->root, mount->entry.path + 1, AT_SYMLINK_NOFOLLOW, 0, &visible) == 0 &&
        visible.stx_attributes & STATX_ATTR_MOUNT_ROOT)
        return host_namespace_run(run_promotion, &promotion);
    return run_promotion(&promotion);
}

/* Whether the session would see the same without the entry. A promotion detaches an override too, so an
 * entry that has one stays. */
static bool is_redundant(const StagedMounts *staged, const StagedMount *mount)
{
    struct stat host;
    return !broker_rules_find_override(staged->rules, mount->entry.path) &&
           lstat(mount->entry.path, &host) == 0 && !staging_is_mount_point(&host) &&
           staging_has_changes(&staged->store, &mount->entry) == 0 && !is_mounted(staged, mount) &&
           !has_writer(staged, mount);
}

static int mount_or_remove(StagedMounts *staged, StagedMount *mount)
{
    if (!is_redundant(staged, mount))
        return mount_copy_of(staged, mount);
    int r = staging_store_remove(&staged->store, &mount->entry);
    forget_mount(staged, mount);
    return r;
}

static StagedMount *find_by_id(const StagedMounts *staged, const char *id)
{
    VEC_EACH(mount, &staged->mounts)
        if (streq(mount->entry.id, id))
            return mount;
    return nullptr;
}

static bool has_id(const StagedEntries *entries, const char *id)
{
    VEC_EACH(entry, entries)
        if (streq(entry->id, id))
            return true;
    return false;
}

/* Reads the store's entries again. Those of a session with another policy can be out of this one's reach. */
static int reload_entries(StagedMounts *staged)
{
    AUTO(staged_entries_clear) StagedEntries entries = {};
    TRY(staging_store_list(&staged->store, &entries));
    for (size_t i = staged->mounts.len; i-- > 0;) {
        StagedMount *mount = &staged->mounts.items[i];
        if (has_id(&entries, mount->entry.id))
            continue;
        unmount_copy(staged, mount);
        remove_mount_point(staged, mount->entry.path);
        forget_mount(staged, mount);
        staged->has_exposed_names = true;
    }
    VEC_EACH(entry, &entries) {
        StagedMount *mount = find_by_id(staged, entry->id);
        if (mount)
            string_replace(&mount->entry.path, entry->path);
        else if (broker_rules_grant_write(staged->rules, entry->path) &&
                 broker_rules_allow_read(staged->rules, entry->path))
            VEC_PUSH(&staged->mounts, (StagedMount){.entry = EXCHANGE(*entry, (StagedEntry){})});
    }
    return 0;
}

/* An override lags behind the host's file while the supervisor redacts that. */
static bool is_view_current(const StagedMounts *staged, const char *path)
{
    struct stat host;
    const FileOverride *override = broker_rules_find_override(staged->rules, path);
    if (!override || lstat(path, &host) < 0)
        return true;
    if (override->source.st_ino)
        return file_is_unchanged(&override->source, &host);
    return host.st_ctim.tv_sec * 1000 + host.st_ctim.tv_nsec / 1'000'000 <= staged->started_at;
}

static int sync_mount(StagedMounts *staged, StagedMount *mount)
{
    if (mount->is_removed)
        return mount_copy_of(staged, mount);
    if (!has_writer(staged, mount)) {
        /* The writer runs on, and could read a partly promoted file before its copy is mounted again. */
        if (EXCHANGE(mount->is_modified, false))
            (void)promote(staged, mount, (PromotionOptions){.needs_all = true});
        if (is_view_current(staged, mount->entry.path))
            (void)staging_refresh(&staged->store, &mount->entry, staged_view_get(staged->rules));
    }
    return mount_or_remove(staged, mount);
}

void staged_mounts_sync(StagedMounts *staged)
{
    staged->deadline_ms = 0;
    AUTO(transaction_end) Transaction transaction = transaction_begin(staged, /* creates_store= */ false);
    if (transaction.lock < 0 || reload_entries(staged) < 0)
        return;
    for (size_t i = staged->mounts.len; i-- > 0;) {
        StagedMount *mount = &staged->mounts.items[i];
        if (mount->is_synced && !mount->is_modified)
            continue;
        mount->is_synced = true;
        int r = sync_mount(staged, mount);
        if (r < 0) /* as when its directory is gone; the broker still stages each write */
            log_debug("cannot show a staged file: %s", strerror(-r));
    }
}

static void schedule_sync(StagedMounts *staged, int64_t delay_ms)
{
    int64_t deadline_ms = clock_milliseconds() + delay_ms;
    if (!staged->deadline_ms || deadline_ms < staged->deadline_ms)
        staged->deadline_ms = deadline_ms;
}

void staged_mounts_invalidate(StagedMounts *staged, const char *path)
{
    VEC_EACH(mount, &staged->mounts) {
        if (path_strip_prefix(path, mount->entry.path)) {
            mount->is_synced = false;
            schedule_sync(staged, 0);
        }
    }
}

void staged_mounts_handle_event(StagedMounts *staged, const struct inotify_event *event)
{
    bool is_overflow = event->mask & IN_Q_OVERFLOW;
    if (staged->store.path && (event->wd == staged->store_watch || is_overflow))
        schedule_sync(staged, 0);
    VEC_EACH(mount, &staged->mounts) {
        const char *name = event->len ? event->name : "";
        if (is_overflow || (event->wd == mount->copy_watch && streq(name, "copy"))) {
            mount->is_modified = true;
            schedule_sync(staged, 0);
        } else if (event->wd == mount->host_watch && streq(name, strrchr(mount->entry.path, '/') + 1)) {
            mount->is_synced = false;
            schedule_sync(staged, event->mask & (IN_DELETE | IN_MOVED_FROM) ? REMOVAL_DELAY_MS : 0);
        }
    }
}

void staged_mounts_finish(StagedMounts *staged)
{
    if (staged->mounts.len == 0)
        return;
    AUTO(transaction_end) Transaction transaction = transaction_begin(staged, /* creates_store= */ false);
    if (transaction.lock < 0 || reload_entries(staged) < 0)
        return;
    VEC_EACH(mount, &staged->mounts) {
        bool is_in_use = has_writer(staged, mount); /* by another session */
        if (!is_in_use)
            (void)promote(staged, mount, (PromotionOptions){});
        if (!is_in_use && staging_has_changes(&staged->store, &mount->entry) == 0)
            (void)staging_store_remove(&staged->store, &mount->entry);
        remove_mount_point(staged, mount->entry.path);
    }
}

static int find_or_add(StagedMounts *staged, const char *path, mode_t mode, StagedMount **ret)
{
    TRY(reload_entries(staged));
    *ret = staged_mounts_find(staged, path);
    if (*ret)
        return 0;
    StagingView view = staged_view_get(staged->rules);
    AUTO(close) int viewed = view.open(view.context, path);
    if (viewed == -EACCES)
        return viewed;
    StagedEntry entry;
    TRY(staging_store_add(&staged->store, path, view, mode, &entry));
    *ret = VEC_PUSH(&staged->mounts, (StagedMount){.entry = entry, .is_synced = true});
    return 0;
}

int staged_mounts_open(StagedMounts *staged, const char *path, mode_t mode)
{
    constexpr int MAX_ATTEMPTS = 100;
    StagedMount *mount = staged_mounts_find(staged, path);
    int copy = mount ? open_mounted_copy(staged, mount) : -EAGAIN;
    if (copy >= 0)
        return copy;
    AUTO(transaction_end) Transaction transaction = transaction_begin(staged, /* creates_store= */ true);
    TRY(transaction.lock);
    TRY(find_or_add(staged, path, mode, &mount));
    if (is_view_current(staged, path) && !has_writer(staged, mount))
        TRY(staging_refresh(&staged->store, &mount->entry, staged_view_get(staged->rules)));
    for (int attempt = 0; attempt < MAX_ATTEMPTS && (copy == -EAGAIN || copy == -ENOENT); attempt++) {
        copy = mount_copy_of(staged, mount);
        if (copy >= 0)
            copy = open_mounted_copy(staged, mount);
    }
    return copy;
}

int staged_mounts_replace(StagedMounts *staged, const char *path, mode_t mode, Bytes content,
                          bool holds_git_lock)
{
    StagedMount *mount;
    AUTO(transaction_end) Transaction transaction = transaction_begin(staged, /* creates_store= */ true);
    TRY(transaction.lock);
    TRY(find_or_add(staged, path, S_IFREG | mode, &mount));
    mount->is_removed = false;
    {
        AUTO(close) int copy = open_copy(staged, mount, O_WRONLY);
        TRY(copy);
        TRY(fd_write_all(copy, content));
        TRY(negative_errno(ftruncate(copy, (off_t)content.len)));
        TRY(negative_errno(fchmod(copy, mode)));
    }
    int r = promote(staged, mount, (PromotionOptions){.holds_git_lock = holds_git_lock});
    TRY(mount_or_remove(staged, mount));
    return r;
}

/* Only what `base` has is removed, so a file that the session could not see, or that is new, stays. */
static void remove_base_files(const StagedMounts *staged, const StagedMount *mount)
{
    AUTO(file_tree_clear) FileTree base = {};
    AUTO(close) int entry = staging_store_open_entry(&staged->store, &mount->entry);
    (void)file_tree_read(entry, "base", &base);
    for (size_t i = base.len; i-- > 0;) {
        const char *name;
        AUTO(free) char *path = tree_join_path(mount->entry.path, base.items[i].path);
        AUTO(close) int parent = open_visible_parent(staged, path, &name);
        if (broker_rules_find_secret(staged->rules, path) == SECRET_FILE)
            continue;
        mount_remove(parent, name);
        (void)unlinkat(parent, name, S_ISDIR(base.items[i].mode) ? AT_REMOVEDIR : 0);
    }
}

int staged_mounts_drop(StagedMounts *staged, const char *path, bool removes_base)
{
    const char *name;
    AUTO(transaction_end) Transaction transaction = transaction_begin(staged, /* creates_store= */ false);
    if (transaction.lock != -ENOENT) {
        TRY(transaction.lock);
        TRY(reload_entries(staged));
    }
    AUTO(close) int parent = open_visible_parent(staged, path, &name);
    TRY(parent);
    mount_remove(parent, name);
    StagedMount *mount = staged_mounts_find(staged, path);
    if (!mount)
        return 0;
    if (removes_base)
        remove_base_files(staged, mount);
    int r = staging_store_remove(&staged->store, &mount->entry);
    forget_mount(staged, mount);
    return r;
}

int staged_mounts_move(StagedMounts *staged, const char *from, const char *to)
{
    if (!staged_mounts_exist_below(staged, from))
        return 0;
    AUTO(transaction_end) Transaction transaction = transaction_begin(staged, /* creates_store= */ false);
    TRY(transaction.lock);
    VEC_EACH(mount, &staged->mounts) {
        const char *rest = path_strip_prefix(mount->entry.path, from);
        AUTO(free) char *path = rest ? path_join(to, rest) : nullptr;
        if (path)
            TRY(staging_store_set_path(&staged->store, &mount->entry, path));
    }
    return 0;
}
