#include "sandbox/staged_calls.h"

#include <linux/openat2.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <time.h>

#include "base/path.h"
#include "os/file.h"
#include "sandbox/bare_repository.h"
#include "staging/file_tree.h"

static constexpr time_t STALE_LOCK_SECONDS = 10;
static constexpr size_t MAX_REMEMBERED_FILES = 64;

static char *copy_prefix(const char *path, size_t length)
{
    return bytes_copy((Bytes){path, length});
}

static StagedName find_name(const FileBroker *broker, const char *path, bool is_directory)
{
    StagedName name = broker_rules_find_staged(&broker->rules, path, is_directory);
    if (name.length == 0)
        name = bare_repository_find_name(broker->resolver.root, path, is_directory);
    /* An entry outlasts the reason for it, such as the HEAD of a bare repository. */
    const StagedMount *mount = name.length == 0 ? staged_mounts_find_above(&broker->staged, path) : nullptr;
    if (mount)
        name = (StagedName){.length = strlen(mount->entry.path), .kind = STAGED_TREE};
    const FileOverride *override = is_directory ? nullptr : broker_rules_find_override(&broker->rules, path);
    if (override && (name.length == 0 || (name.length == strlen(path) && override->hides_secret)))
        name = (StagedName){.length = strlen(path),
                            .kind = override->hides_secret ? STAGED_SETTINGS : STAGED_FILE};
    return name;
}

static bool is_temporary(const FileBroker *broker, const char *path)
{
    if (strstr(strrchr(path, '/'), ".tmp") &&
        broker_rules_find_secret(&broker->rules, path) == SECRET_SIBLING)
        return true;
    if (!bytes_has_suffix_nocase(bytes_from_string(path), ".lock"))
        return false;
    AUTO(free) char *locked = copy_prefix(path, strlen(path) - strlen(".lock"));
    return find_name(broker, locked, /* is_directory= */ false).length == strlen(locked);
}

/* Git copies these into every new repository, and never runs them. */
static bool is_sample_hook(const FileBroker *broker, const char *path, StagedName name)
{
    AUTO(free) char *directory = copy_prefix(path, name.length);
    bool is_git_hooks = bytes_has_suffix_nocase(bytes_from_string(directory), "/hooks") &&
                        (path_is_in_git_directory(directory) ||
                         bare_repository_find_name(broker->resolver.root, path, false).length);
    return is_git_hooks && !strchr(path + name.length + 1, '/') &&
           bytes_has_suffix_nocase(bytes_from_string(path), ".sample") &&
           !staged_mounts_find(&broker->staged, directory);
}

Route staged_find_route(const FileBroker *broker, const char *path, bool is_directory)
{
    if (!path)
        return (Route){};
    Route route = {.name = find_name(broker, path, is_directory)};
    if (route.name.length == 0)
        route.kind = !is_directory && is_temporary(broker, path) ? ROUTE_TEMPORARY : ROUTE_HOST;
    else if (!path[route.name.length])
        route.kind = is_directory ? ROUTE_DIRECTORY : ROUTE_FILE;
    else if (is_directory || !is_sample_hook(broker, path, route.name))
        route.kind = ROUTE_INSIDE;
    return route.kind != ROUTE_HOST && broker_rules_grant_write(&broker->rules, path) ? route : (Route){};
}

/* Staging must not get around a read-only mount, such as one of an agent's own sandbox. */
static int check_writable(const BrokerCall *call, const Target *target)
{
    const FileBroker *broker = call->broker;
    TRY(broker_call_require_exclusive(call));
    const FileOverride *override = broker_rules_find_override(&broker->rules, target->path);
    /* Without its mount for a moment, nothing would hide a secret that came after the start. */
    if (override && override->hides_secret && !broker->are_reads_checked)
        return -EROFS;
    AUTO(close) int entry = target_open_file(target);
    const int files[] = {target->lookup.directory, entry};
    ARRAY_EACH(file, files) {
        struct statvfs status;
        if (*file >= 0 && fstatvfs(*file, &status) == 0 && status.f_flag & ST_RDONLY)
            return -EROFS;
    }
    return 0;
}

static void forget_file(RememberedFiles *files, RememberedFile *file)
{
    free(file->path);
    close(file->fd);
    *file = files->items[--files->len];
}

/* Takes ownership of `fd`. `inode` tells a later file at the same path from this one. */
static void remember_file(RememberedFiles *files, const char *path, int fd, ino_t inode)
{
    for (size_t i = files->len; i-- > 0;)
        if (streq(files->items[i].path, path))
            forget_file(files, &files->items[i]);
    if (files->len == MAX_REMEMBERED_FILES)
        forget_file(files, files->items);
    VEC_PUSH(files, (RememberedFile){.path = xstrdup(path), .fd = fd, .inode = inode});
}

static RememberedFile *find_file(const RememberedFiles *files, const char *path)
{
    VEC_EACH(file, files)
        if (streq(file->path, path))
            return file;
    return nullptr;
}

/* Git replaces a file by removing and creating it. The host's file comes back then, and the rest is staged.
 */
static int restore_host_file(FileBroker *broker, const Target *target)
{
    RememberedFile *file = find_file(&broker->removed_files, target->path);
    struct stat status;
    AUTO(buffer_clear) Buffer content = {.sensitive = true};
    if (!file || target->error != -ENOENT)
        return 0;
    int r = file_read_from_fd(file->fd, TREE_SIZE_LIMIT, &content);
    if (r >= 0)
        r = negative_errno(fstat(file->fd, &status));
    if (r >= 0)
        r = file_create(target->lookup.directory, target->lookup.name, status.st_mode & 0777,
                        buffer_bytes(&content));
    forget_file(&broker->removed_files, file);
    return r;
}

int staged_enter(const BrokerCall *call, Route route, mode_t mode, Target *target)
{
    FileBroker *broker = call->broker;
    TRY(check_writable(call, target));
    AUTO(free) char *root = copy_prefix(target->path, route.name.length);
    if (route.kind == ROUTE_FILE)
        TRY(restore_host_file(broker, target));
    AUTO(close)
    int copy =
        staged_mounts_open(&broker->staged, root, route.kind == ROUTE_FILE ? S_IFREG | mode : S_IFDIR | 0755);
    TRY(copy);
    staged_mounts_find(&broker->staged, root)->is_removed = false;
    return target_rebase(target, copy, route.name.length);
}

bool staged_is_removed(const FileBroker *broker, const Target *target)
{
    const StagedMount *mount = target->path ? staged_mounts_find(&broker->staged, target->path) : nullptr;
    return mount && mount->is_removed;
}

int staged_replace(const BrokerCall *call, const Target *target, mode_t mode, Bytes content,
                   bool holds_git_lock)
{
    TRY(check_writable(call, target));
    if (target->error == 0 && !S_ISREG(target->status.st_mode))
        return broker_rules_refuse(&call->broker->rules, target->path, "only a regular file can be staged");
    TRY(restore_host_file(call->broker, target));
    return staged_mounts_replace(&call->broker->staged, target->path, mode, content, holds_git_lock);
}

/* Removing such a file runs nothing, so it reaches the host. But settings and secrets are only emptied. */
static int remove_file(const BrokerCall *call, Route route, Target *target)
{
    FileBroker *broker = call->broker;
    struct stat host;
    TRY(check_writable(call, target));
    AUTO(close) int file = open_restricted(AT_FDCWD, target->path, O_NOFOLLOW, RESOLVE_NO_SYMLINKS);
    TRY(file);
    TRY(negative_errno(fstat(file, &host)));
    bool has_content = !S_ISREG(host.st_mode) || host.st_size > 0;
    if (route.name.kind == STAGED_SETTINGS && has_content) {
        if (staged_is_removed(broker, target))
            return -ENOENT;
        TRY(staged_replace(call, target, target->status.st_mode & 0777, bytes_from_string(""), false));
        StagedMount *mount = staged_mounts_find(&broker->staged, target->path);
        if (mount)
            mount->is_removed = true;
        return 0;
    }
    TRY(staged_mounts_drop(&broker->staged, target->path, /* removes_base= */ false));
    TRY(negative_errno(unlinkat(target->lookup.directory, target->lookup.name, 0)));
    if (S_ISREG(host.st_mode) && has_content)
        remember_file(&broker->removed_files, target->path, TAKE_FD(file), 0);
    return 0;
}

static bool is_empty_directory(int directory, const char *name)
{
    AUTO(listing_clear) DirectoryListing listing = {};
    return listing_read(directory, name, &listing) >= 0 && listing.entries.len == 0;
}

static int remove_directory(const BrokerCall *call, Target *target)
{
    FileBroker *broker = call->broker;
    TRY(broker_call_require_exclusive(call));
    if (staged_mounts_find(&broker->staged, target->path)) {
        TRY(check_writable(call, target));
        AUTO(close) int copy = staged_mounts_open(&broker->staged, target->path, S_IFDIR | 0755);
        TRY(copy);
        if (!is_empty_directory(copy, "."))
            return -ENOTEMPTY;
        staged_mounts_find(&broker->staged, target->path)->is_removed = true;
        if (!is_empty_directory(AT_FDCWD, target->path))
            return 0;
        TRY(staged_mounts_drop(&broker->staged, target->path, /* removes_base= */ false));
    } else {
        TRY(broker_check_mount_point(call, target));
    }
    return negative_errno(unlinkat(target->lookup.directory, target->lookup.name, AT_REMOVEDIR));
}

int staged_remove(const BrokerCall *call, Route route, Target *target, int flags)
{
    FileBroker *broker = call->broker;
    bool removes_directory = flags == AT_REMOVEDIR;
    if (route.kind == ROUTE_DIRECTORY)
        return removes_directory ? remove_directory(call, target) : -EISDIR;
    if (route.kind == ROUTE_FILE)
        return removes_directory || strchr(target->lookup.name, '/') ? -ENOTDIR
                                                                     : remove_file(call, route, target);
    TRY(broker_check_mount_point(call, target));
    if (route.kind == ROUTE_INSIDE)
        TRY(staged_enter(call, route, 0, target));
    TRY(broker_call_require_exclusive(call));
    /* The host's git would rename the session's empty lock into place, unless the lock is stale. */
    if (route.kind == ROUTE_TEMPORARY && time(nullptr) - target->status.st_mtim.tv_sec < STALE_LOCK_SECONDS)
        TRY(staged_find_temporary(broker, target));
    TRY(negative_errno(unlinkat(target->lookup.directory, target->lookup.name, flags)));
    RememberedFile *temporary = find_file(&broker->temporary_files, target->path);
    if (temporary)
        forget_file(&broker->temporary_files, temporary);
    return 0;
}

int staged_collect(const BrokerCall *call, const Target *directory)
{
    StagedMounts *staged = &call->broker->staged;
    AUTO(listing_clear) DirectoryListing listing = {};
    AUTO(strings_clear) Strings paths = {};
    if (!directory->path || !staged_mounts_exist_below(staged, directory->path))
        return 0;
    TRY(broker_call_require_exclusive(call));
    TRY(listing_read(directory->lookup.directory, directory->lookup.name, &listing));
    VEC_EACH(entry, &listing.entries) {
        const StagedMount *mount =
            staged_mounts_find(staged, strings_append_owned(&paths, path_join(directory->path, entry->name)));
        if (!mount || !mount->is_removed || entry->type != DT_DIR)
            return 0;
    }
    VEC_EACH(path, &paths)
        TRY(staged_mounts_drop(staged, *path, /* removes_base= */ true));
    return 0;
}

void staged_forget_directory(FileBroker *broker, const char *directory)
{
    for (size_t i = broker->removed_files.len; i-- > 0;)
        if (path_strip_prefix(broker->removed_files.items[i].path, directory))
            forget_file(&broker->removed_files, &broker->removed_files.items[i]);
}

bool staged_remembers_below(const FileBroker *broker, const char *directory)
{
    VEC_EACH(file, &broker->removed_files)
        if (path_strip_prefix(file->path, directory))
            return true;
    return false;
}

int staged_find_temporary(const FileBroker *broker, const Target *target)
{
    const RememberedFile *file = find_file(&broker->temporary_files, target->path);
    if (file && target->error == 0 && file->inode == target->status.st_ino && target->status.st_size == 0)
        return file->fd;
    return broker_rules_refuse(&broker->rules, target->path, "it is the host's lock or temporary file");
}

int staged_create_temporary(const BrokerCall *call, const Target *target, mode_t mode)
{
    FileBroker *broker = call->broker;
    struct stat status;
    TRY(broker_call_require_exclusive(call));
    /* Git reads the locked file next, and must not miss the staged version while the main loop catches up. */
    AUTO(free) char *locked = copy_prefix(target->path, (size_t)(strrchr(target->path, '.') - target->path));
    if (staged_mounts_find(&broker->staged, locked))
        close_auto(&(int){staged_mounts_open(&broker->staged, locked, S_IFREG | mode)});
    AUTO(close) int content = negative_errno(memfd_create("staged", MFD_CLOEXEC));
    TRY(content);
    TRY(negative_errno(fchmod(content, mode)));
    TRY(file_create(target->lookup.directory, target->lookup.name, mode, bytes_from_string("")));
    TRY(negative_errno(fstatat(target->lookup.directory, target->lookup.name, &status, AT_SYMLINK_NOFOLLOW)));
    remember_file(&broker->temporary_files, target->path, content, status.st_ino);
    return TAKE_FD(content);
}

int staged_check_new_head(const BrokerCall *call, const Target *target)
{
    if (!target->path || !bare_repository_is_head(target->path) || target->error == 0 ||
        !broker_rules_grant_write(&call->broker->rules, target->path))
        return 0;
    TRY(broker_call_require_exclusive(call));
    if (bare_repository_adopt(target->lookup.directory, target->path) >= 0)
        return 0;
    return broker_rules_refuse(&call->broker->rules, target->path,
                               "git would run the config or hooks beside it");
}
