#include "sandbox/mount_points.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "base/hash.h"
#include "os/file.h"

#define RECORDS_NAME "mount-points"

static constexpr int MAX_ATTEMPTS = 1000;

static uint64_t get_lock_offset(const char *path)
{
    return hash_string(path) >> 2;
}

static char *get_record_name(const char *path)
{
    return xasprintf("%" PRIx64, get_lock_offset(path));
}

/* The byte that mount_points_reserve() locks. */
static uint64_t get_reservation_offset(const char *path)
{
    return get_lock_offset(path) / 2 | 1ULL << 62;
}

static int set_lock(int lock_file, uint64_t offset, int command, short type)
{
    struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = (off_t)offset, .l_len = 1};
    return negative_errno(TEMP_FAILURE_RETRY(fcntl(lock_file, command, &lock)));
}

int mount_points_open_lock_file(int directory)
{
    return negative_errno(
        openat(directory, RECORDS_NAME ".lock", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
}

int mount_points_try_lock(int lock_file, const char *path)
{
    return set_lock(lock_file, get_lock_offset(path), F_OFD_SETLK, F_WRLCK);
}

void mount_points_unlock(int lock_file, const char *path)
{
    (void)set_lock(lock_file, get_lock_offset(path), F_OFD_SETLK, F_UNLCK);
}

int mount_points_reserve(int directory, const char *path)
{
    AUTO(close) int lock_file = mount_points_open_lock_file(directory);
    TRY(lock_file);
    TRY(set_lock(lock_file, get_reservation_offset(path), F_OFD_SETLKW, F_RDLCK));
    struct flock holder = {
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = (off_t)get_lock_offset(path), .l_len = 1};
    TRY(negative_errno(fcntl(lock_file, F_OFD_GETLK, &holder)));
    return holder.l_type == F_RDLCK ? -EBUSY : TAKE_FD(lock_file);
}

int mount_points_open(int directory, const char *project_name, MountPoints *ret)
{
    AUTO(free) char *records_path = xasprintf(RECORDS_NAME "/%s", project_name);
    AUTO(close) int records = directory_make_below(directory, records_path);
    TRY(records);
    int lock_file = mount_points_open_lock_file(directory);
    TRY(lock_file);
    *ret = (MountPoints){.directory = directory, .lock_file = lock_file, .records = TAKE_FD(records)};
    return 0;
}

static int open_parent(const MountPoints *points, const char *path)
{
    AUTO(free) char *parent_path = bytes_copy((Bytes){path, (size_t)(basename(path) - path)});
    return directory_open(points->directory, parent_path);
}

static int remove_if_empty(int parent, const char *name)
{
    struct stat status;
    TRY(negative_errno(fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW)));
    if (!S_ISDIR(status.st_mode) && (!S_ISREG(status.st_mode) || status.st_size > 0))
        return -ENOTEMPTY;
    return negative_errno(unlinkat(parent, name, S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0));
}

static int displace_entry(int parent, const char *name)
{
    int r = -EEXIST;
    for (unsigned index = 0; r == -EEXIST && index < MAX_ATTEMPTS; index++) {
        /* A session could have taken each predictable name. */
        unsigned number = index < 10 ? index : arc4random();
        AUTO(free) char *new_name = xasprintf("%.200s.displaced%s%.0u", name, number ? "-" : "", number);
        r = negative_errno(renameat2(parent, name, parent, new_name, RENAME_NOREPLACE));
        if (r == -EINVAL) /* NFS has no RENAME_NOREPLACE */
            r = entry_type(parent, new_name) >= 0 ? -EEXIST
                                                  : negative_errno(renameat(parent, name, parent, new_name));
    }
    return r;
}

/* A session can remove its own search permission from a directory on the way to the project. */
static int restore_owner_permissions(int parent, const char *name, mode_t mode)
{
    if ((mode & S_IRWXU) == S_IRWXU)
        return 0;
    AUTO(close) int directory = directory_open(parent, name);
    TRY(directory);
    AUTO(free) char *path = fd_path(directory);
    return negative_errno(chmod(path, (mode & 07777) | S_IRWXU));
}

/* Returns -EEXIST if the entry had another type or has appeared meanwhile, so that the caller tries again. */
static int ensure_entry(const MountPoints *points, int parent, const char *path, bool is_directory)
{
    const char *name = basename(path);
    struct stat status;
    int r = negative_errno(fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW));
    if (r == 0 && is_directory && S_ISDIR(status.st_mode))
        return restore_owner_permissions(parent, name, status.st_mode);
    if (r == 0 && !is_directory && S_ISREG(status.st_mode))
        return 0;
    AUTO(free) char *record_name = get_record_name(path);
    if (r == 0) {
        if (entry_type(points->records, record_name) < 0 || remove_if_empty(parent, name) < 0)
            r = displace_entry(parent, name);
        return r < 0 && r != -ENOENT ? r : -EEXIST;
    }
    if (r != -ENOENT)
        return r;
    r = negative_errno(symlinkat(path, points->records, record_name));
    if (r < 0 && r != -EEXIST)
        return r;
    return is_directory ? negative_errno(mkdirat(parent, name, 0700))
                        : file_create(parent, name, 0600, bytes_from_string(""));
}

int mount_points_hold(MountPoints *points, const char *path, bool is_directory)
{
    size_t *is_held = map_get_or_insert(&points->held, get_lock_offset(path), bytes_from_string(""));
    if (!*is_held) {
        TRY(set_lock(points->lock_file, get_lock_offset(path), F_OFD_SETLKW, F_RDLCK));
        /* Wait for the reservations that began before that lock. */
        TRY(set_lock(points->lock_file, get_reservation_offset(path), F_OFD_SETLKW, F_WRLCK));
        TRY(set_lock(points->lock_file, get_reservation_offset(path), F_OFD_SETLK, F_UNLCK));
    }
    *is_held = true;
    AUTO(close) int parent = open_parent(points, path);
    TRY(parent);
    int r = -EEXIST;
    for (int attempt = 0; r == -EEXIST && attempt < MAX_ATTEMPTS; attempt++)
        r = ensure_entry(points, parent, path, is_directory);
    return r;
}

/* `path` has a record, and this session does not hold it. */
static void remove_if_unused(const MountPoints *points, const char *path)
{
    if (mount_points_try_lock(points->lock_file, path) < 0)
        return;
    AUTO(free) char *record_name = get_record_name(path);
    AUTO(close) int parent = open_parent(points, path);
    int r = parent < 0 ? parent : remove_if_empty(parent, basename(path));
    /* An entry with content is the sessions' own from now on. */
    if (r == 0 || r == -ENOTEMPTY || r == -ELOOP || error_is_absent(r))
        unlinkat(points->records, record_name, 0);
    mount_points_unlock(points->lock_file, path);
}

void mount_points_release(MountPoints *points, const char *path)
{
    AUTO(free) char *record_name = get_record_name(path);
    *map_get_or_insert(&points->held, get_lock_offset(path), bytes_from_string("")) = false;
    mount_points_unlock(points->lock_file, path);
    if (entry_type(points->records, record_name) >= 0)
        remove_if_unused(points, path);
}

static int compare_paths_descending(const void *a, const void *b)
{
    return strcmp(*(char *const *)b, *(char *const *)a);
}

void mount_points_remove_stale(const MountPoints *points)
{
    AUTO(listing_clear) DirectoryListing listing = {};
    AUTO(strings_clear) Strings paths = {};
    if (listing_read(points->records, ".", &listing) < 0)
        return;
    VEC_EACH(entry, &listing.entries) {
        if (map_get(&points->held, strtoull(entry->name, nullptr, 16), bytes_from_string("")))
            continue;
        char path[PATH_MAX] = "";
        if (readlinkat(points->records, entry->name, path, sizeof(path) - 1) > 0)
            strings_append_owned(&paths, xstrdup(path));
    }
    if (paths.len > 0) /* so that a directory follows its entries */
        qsort((void *)paths.items, paths.len, sizeof(*paths.items), compare_paths_descending);
    VEC_EACH(path, &paths)
        remove_if_unused(points, *path);
}
