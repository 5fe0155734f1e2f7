/* Sessions can write both trees, so each step uses a descriptor and one name, and follows no symbolic link.
 */
#include "session/cache_migration.h"

#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/sendfile.h>

#include "base/path.h"
#include "os/file.h"
#include "policy/home_agents.h"
#include "policy/project_state.h"

static constexpr unsigned MAX_DEPTH = 256;
/* The name of a copy until it is complete. The lock makes it unique. */
static const char TEMPORARY_NAME[] = ".credguard-migration";

/* The agents' state directories in the old store. The profiles had filled them with links to the user's
 * files. */
static const struct {
    const char *old_path, *variable, *default_path;
} AGENT_DIRECTORIES[] = {
    {.old_path = "codex", .variable = "CODEX_HOME", .default_path = ".codex"},
    {.old_path = "gemini/.gemini", .default_path = ".gemini"},
};

typedef struct {
    int directory;
    const char *name;
} Location;

static int get_status(Location location, struct stat *ret)
{
    return negative_errno(fstatat(location.directory, location.name, ret, AT_SYMLINK_NOFOLLOW));
}

/* Returns an O_PATH descriptor, and makes the directory writable: those of Go's module cache are not. */
static int open_writable_directory(Location location)
{
    AUTO(close) int fd = directory_open(location.directory, location.name);
    TRY(fd);
    struct stat status;
    TRY(negative_errno(fstat(fd, &status)));
    AUTO(free) char *path = fd_path(fd);
    if ((status.st_mode & S_IRWXU) != S_IRWXU)
        TRY(negative_errno(chmod(path, (status.st_mode & ACCESSPERMS) | S_IRWXU)));
    return EXCHANGE(fd, -1);
}

static int copy_link(Location source, Location target)
{
    char text[PATH_MAX] = "";
    TRY(negative_errno(readlinkat(source.directory, source.name, text, sizeof(text) - 1)));
    return negative_errno(symlinkat(text, target.directory, target.name));
}

static int copy_file(Location source, const struct stat *status, Location target)
{
    if (!(status->st_mode & S_IRUSR))
        TRY(negative_errno(fchmodat(source.directory, source.name, (status->st_mode & ACCESSPERMS) | S_IRUSR,
                                    AT_SYMLINK_NOFOLLOW)));
    AUTO(close)
    int input =
        negative_errno(openat(source.directory, source.name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    TRY(input);
    (void)unlinkat(target.directory, TEMPORARY_NAME, 0);
    AUTO(close)
    int output = negative_errno(
        openat(target.directory, TEMPORARY_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    TRY(output);
    for (int byte_count = 1; byte_count > 0;) {
        byte_count = negative_errno(sendfile(output, input, nullptr, 64 * MIB));
        TRY(byte_count);
    }
    TRY(negative_errno(fchmod(output, status->st_mode & ACCESSPERMS)));
    TRY(negative_errno(futimens(output, (struct timespec[]){status->st_atim, status->st_mtim})));
    return negative_errno(renameat(target.directory, TEMPORARY_NAME, target.directory, target.name));
}

/* Whether `target` can stand for `source`: a directory to merge into, or a copy from an interrupted run. */
static bool is_counterpart(const struct stat *source, const struct stat *target)
{
    if ((source->st_mode & S_IFMT) != (target->st_mode & S_IFMT))
        return false;
    return !S_ISREG(source->st_mode) ||
           (source->st_size == target->st_size && source->st_mtime == target->st_mtime);
}

static int transfer_children(int source, int target, unsigned depth);

/* Renames `source` if it can, and else copies it, and leaves the original. Skips sockets and FIFOs. */
static int transfer_entry(Location source, Location target, unsigned depth)
{
    struct stat status, target_status;
    TRY(get_status(source, &status));
    AUTO(free) char *conflict_name = nullptr;
    int r = get_status(target, &target_status);
    if (r == 0 && !is_counterpart(&status, &target_status)) {
        target.name = conflict_name =
            xasprintf("%.200s.migrated-%jd", target.name, (intmax_t)status.st_mtime);
        r = get_status(target, &target_status);
        if (r == 0 && !is_counterpart(&status, &target_status))
            return -EEXIST;
    }
    bool exists = r != -ENOENT;
    if (exists)
        TRY(r);
    else if (renameat(source.directory, source.name, target.directory, target.name) == 0)
        return 0;

    if (S_ISLNK(status.st_mode) && !exists)
        return copy_link(source, target);
    if (S_ISREG(status.st_mode) && !exists)
        return copy_file(source, &status, target);
    if (!S_ISDIR(status.st_mode))
        return 0;
    if (!exists)
        TRY(negative_errno(mkdirat(target.directory, target.name, (status.st_mode & ACCESSPERMS) | S_IRWXU)));
    AUTO(close) int source_fd = open_writable_directory(source);
    TRY(source_fd);
    AUTO(close) int target_fd = open_writable_directory(target);
    TRY(target_fd);
    return transfer_children(source_fd, target_fd, depth + 1);
}

static int transfer_children(int source, int target, unsigned depth)
{
    AUTO(listing_clear) DirectoryListing listing = {};
    if (depth > MAX_DEPTH)
        return -ELOOP;
    TRY(listing_read(source, ".", &listing));
    VEC_EACH(entry, &listing.entries)
        TRY(transfer_entry((Location){.directory = source, .name = entry->name},
                           (Location){.directory = target, .name = entry->name}, depth));
    return 0;
}

static int remove_entry(Location location)
{
    int r = negative_errno(unlinkat(location.directory, location.name, 0));
    if (r != -EISDIR)
        return r == -ENOENT ? 0 : r;
    AUTO(close) int fd = open_writable_directory(location);
    TRY(fd);
    AUTO(listing_clear) DirectoryListing listing = {};
    TRY(listing_read(fd, ".", &listing));
    VEC_EACH(entry, &listing.entries)
        TRY(remove_entry((Location){.directory = fd, .name = entry->name}));
    return negative_errno(unlinkat(location.directory, location.name, AT_REMOVEDIR));
}

/* Returns an O_PATH descriptor of the parent of the relative `path`, which it creates if `creates`. */
static int open_parent(int base, const char *path, bool creates)
{
    AUTO(free) char *parent = bytes_copy((Bytes){path, (size_t)(basename(path) - path)});
    return creates ? directory_make_below(base, parent) : directory_open(base, parent);
}

/* Moves `old_path` in `store`, if it exists, to `new_path` in `private_home`. Removes its empty ancestors. */
static int move_entry(int store, const char *old_path, int private_home, const char *new_path)
{
    AUTO(close) int old_parent = open_parent(store, old_path, /* creates= */ false);
    Location source = {.directory = old_parent, .name = basename(old_path)};
    if (old_parent < 0 && old_parent != -ELOOP && !error_is_absent(old_parent))
        return old_parent;
    if (old_parent >= 0 && entry_type(old_parent, source.name) != -ENOENT) {
        AUTO(close) int new_parent = open_parent(private_home, new_path, /* creates= */ true);
        TRY(new_parent);
        TRY(transfer_entry(source, (Location){.directory = new_parent, .name = basename(new_path)}, 0));
        if (entry_type(old_parent, source.name) != -ENOENT) {
            /* The copies must be on disk before the originals are removed. */
            AUTO(close) int fd = negative_errno(openat(new_parent, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
            TRY(fd);
            TRY(negative_errno(syncfs(fd)));
            TRY(remove_entry(source));
        }
    }
    AUTO(free) char *ancestor = xstrdup(old_path);
    for (char *slash; (slash = strrchr(ancestor, '/'));) {
        *slash = '\0';
        AUTO(close) int parent = open_parent(store, ancestor, /* creates= */ false);
        (void)unlinkat(parent, basename(ancestor), AT_REMOVEDIR);
    }
    return 0;
}

static void remove_links(int store, const char *path)
{
    AUTO(close) int directory = directory_open(store, path);
    AUTO(listing_clear) DirectoryListing listing = {};
    if (directory >= 0 && listing_read(directory, ".", &listing) >= 0)
        VEC_EACH(entry, &listing.entries)
            if (entry->type == DT_LNK)
                (void)unlinkat(directory, entry->name, 0);
}

static int move_store(const Policy *policy, int store, const char *cache_directory)
{
    const BaseDirectories *directories = &policy->directories;
    AUTO(free) char *home_path = project_state_get_path(directories, PROJECT_STATE_HOME);
    AUTO(close) int private_home = directory_make(home_path);
    TRY(private_home);
    ARRAY_EACH(agent, AGENT_DIRECTORIES) {
        AUTO(agent_directory_clear) AgentDirectory directory = {};
        home_agents_locate(directories, agent->variable, agent->default_path, &directory);
        remove_links(store, agent->old_path);
        TRY(move_entry(store, agent->old_path, private_home, directory.storage_name));
    }
    /* The store has a cache from outside the home directory at its absolute path. */
    VEC_EACH(root, &policy->view.roots) {
        if (root->kind != VIEW_ROOT_TOOL || path_strip_prefix(root->path, directories->home))
            continue;
        AUTO(free) char *storage_path = path_join(directories->state_directory, root->storage_path);
        TRY(move_entry(store, root->path + 1, private_home, path_strip_prefix(storage_path, home_path)));
    }
    if (!path_strip_prefix(cache_directory, directories->home) && !streq(cache_directory, "/"))
        TRY(move_entry(store, cache_directory + 1, private_home, ".cache"));
    AUTO(listing_clear) DirectoryListing listing = {};
    TRY(listing_read(store, ".", &listing));
    VEC_EACH(entry, &listing.entries)
        TRY(move_entry(store, entry->name, private_home, entry->name));
    return 0;
}

static int migrate_store(const Policy *policy, const char *path, const char *cache_directory)
{
    AUTO(close) int store_path_fd = directory_open(AT_FDCWD, path);
    if (error_is_absent(store_path_fd) || store_path_fd == -ELOOP || store_path_fd == -EACCES)
        return 0;
    TRY(store_path_fd);
    AUTO(close) int store = negative_errno(openat(store_path_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    TRY(store);
    TRY(negative_errno(flock(store, LOCK_EX)));
    if (entry_type(AT_FDCWD, path) == -ENOENT) /* the previous holder of the lock has finished */
        return 0;
    TRY(move_store(policy, store, cache_directory));
    TRY(negative_errno(rmdir(path)));
    AUTO(free) char *parent = path_join(path, "..");
    (void)rmdir(parent); /* fails until the last project is migrated */
    return 0;
}

void cache_migration_run(const Policy *policy, Diagnostics *diagnostics)
{
    const BaseDirectories *directories = &policy->directories;
    const char *value = getenv("XDG_CACHE_HOME");
    AUTO(free)
    char *setting = bytes_copy(value && *value == '/' ? (Bytes){value, strcspn(value, ":")}
                                                      : bytes_from_string(".cache"));
    AUTO(free) char *unresolved = path_join(directories->home, setting);
    AUTO(free) char *cache_directory = path_resolve(unresolved);
    if (!cache_directory)
        return;
    AUTO(free) char *private_home = project_state_get_path(directories, PROJECT_STATE_HOME);
    AUTO(free) char *path = xasprintf("%s/credguard/%s", cache_directory, basename(private_home));
    int r = migrate_store(policy, path, cache_directory);
    if (r < 0)
        diagnostics_add_warning(diagnostics, "cannot move the project's caches from %s to %s: %s", path,
                                private_home, strerror(-r));
}
