#include "os/file.h"

#include <ftw.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/path.h"

#define READ_STEP (16 * KIB)

int fd_read_all(int fd, size_t limit, Buffer *into)
{
    for (size_t total = 0; total <= limit;) {
        size_t step = size_max(READ_STEP, size_min(total, limit + 1 - total));
        ssize_t length = TEMP_FAILURE_RETRY(read(fd, buffer_reserve(into, step), step));
        if (length <= 0)
            return negative_errno(length);
        buffer_commit(into, (size_t)length);
        total += (size_t)length;
    }
    return -EFBIG;
}

/* Returns 0 and sets *ret if `fd` is a regular file. A negative `fd` is returned as the error. */
static int stat_regular_file(int fd, struct stat *ret)
{
    TRY(fd);
    TRY(negative_errno(fstat(fd, ret)));
    if (S_ISDIR(ret->st_mode))
        return -EISDIR;
    return S_ISREG(ret->st_mode) ? 0 : -ENODEV;
}

int file_read(const char *path, size_t limit, Buffer *into)
{
    AUTO(close) int fd = negative_errno(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
    struct stat status;
    TRY(stat_regular_file(fd, &status));
    if ((size_t)status.st_size > limit)
        return -EFBIG;
    return fd_read_all(fd, limit, into);
}

int fd_write_all(int fd, Bytes bytes)
{
    while (bytes.len > 0) {
        int written = negative_errno(TEMP_FAILURE_RETRY(write(fd, bytes.data, bytes.len)));
        TRY(written);
        bytes = bytes_skip(bytes, (size_t)written);
    }
    return 0;
}

int file_create(int directory, const char *name, mode_t mode, Bytes content)
{
    AUTO(close)
    int fd = negative_errno(openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    TRY(fd);
    return fd_write_all(fd, content);
}

int file_replace(const char *path, mode_t mode, Bytes content)
{
    AUTO(free) char *temporary = xasprintf("%s.XXXXXX", path);
    AUTO(close) int fd = negative_errno(mkostemp(temporary, O_CLOEXEC));
    TRY(fd);
    int r = fd_write_all(fd, content);
    if (r >= 0 && (fchmod(fd, mode) < 0 || fsync(fd) < 0 || rename(temporary, path) < 0))
        r = negative_errno(-1);
    if (r < 0)
        unlink(temporary);
    return r;
}

int file_write_string(int directory, const char *name, const char *text)
{
    AUTO(close) int fd = negative_errno(openat(directory, name, O_WRONLY | O_CLOEXEC));
    TRY(fd);
    return fd_write_all(fd, bytes_from_string(text));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position)
{
    (void)status, (void)type, (void)position;
    (void)remove(path);
    return 0;
}

void tree_remove(const char *path)
{
    (void)nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

int open_restricted(int directory, const char *path, uint64_t flags, uint64_t resolve_flags)
{
    struct open_how how = {.flags = flags | O_PATH | O_CLOEXEC, .resolve = resolve_flags};
    return negative_errno(syscall(SYS_openat2, directory, path, &how, sizeof(how)));
}

int directory_open(int base, const char *path)
{
    return open_restricted(base, *path ? path : ".", O_DIRECTORY, RESOLVE_NO_SYMLINKS);
}

static int make_directories(int base, const char *path, int flags)
{
    AUTO(close) int current = negative_errno(openat(base, *path == '/' ? "/" : ".", O_PATH | O_CLOEXEC));
    for (Bytes rest = bytes_from_string(path), next; current >= 0 && (next = path_next(&rest)).len > 0;) {
        AUTO(free) char *name = bytes_copy(next);
        (void)mkdirat(current, name, 0700);
        close(EXCHANGE(current,
                       negative_errno(openat(current, name, O_PATH | O_DIRECTORY | O_CLOEXEC | flags))));
    }
    return TAKE_FD(current);
}

int directory_make_below(int base, const char *path)
{
    return make_directories(base, path, O_NOFOLLOW);
}

int directory_make(const char *path)
{
    return make_directories(AT_FDCWD, path, 0);
}

static int open_confined(int root, const char *path, uint64_t confinement)
{
    int r = -EAGAIN; /* a rename or a mount anywhere raced with a ".." */
    for (int attempt = 0; r == -EAGAIN && attempt < 100; attempt++)
        r = open_restricted(root, path, 0, confinement | RESOLVE_NO_MAGICLINKS);
    return r;
}

int open_in_root(int root, const char *path)
{
    return open_confined(root, path, RESOLVE_IN_ROOT);
}

int open_beneath(int directory, const char *path)
{
    return open_confined(directory, path, RESOLVE_BENEATH);
}

int file_read_from_fd(int fd, size_t limit, Buffer *into)
{
    AUTO(free) char *path = fd_path(fd);
    TRY(stat_regular_file(fd, &(struct stat){})); /* opening a device can have side effects */
    return file_read(path, limit, into);
}

int file_read_in_root(int root, const char *path, size_t limit, Buffer *into)
{
    AUTO(close) int fd = open_in_root(root, path);
    return file_read_from_fd(fd, limit, into);
}

char *path_resolve(const char *path)
{
    char *real = realpath(path, NULL);
    negative_errno(real ? 0 : -1);
    return real;
}

char *fd_path(int fd)
{
    return xasprintf("/proc/self/fd/%d", fd);
}

int entry_type(int directory, const char *name)
{
    struct stat status;
    TRY(negative_errno(fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT)));
    return (int)IFTODT(status.st_mode);
}

int listing_read(int directory, const char *name, DirectoryListing *ret)
{
    AUTO(close) int fd = negative_errno(openat(directory, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    TRY(fd);

    AUTO(buffer_clear) Buffer storage = {};
    for (int length = 1; length > 0;) {
        length = negative_errno(getdents64(fd, buffer_reserve(&storage, READ_STEP), READ_STEP));
        TRY(length);
        buffer_commit(&storage, (size_t)length);
    }

    *ret = (DirectoryListing){.storage = EXCHANGE(storage, (Buffer){})};
    for (size_t offset = 0; offset < ret->storage.len;) {
        const struct dirent64 *entry = (const void *)(ret->storage.data + offset);
        offset += entry->d_reclen;
        if (streq(entry->d_name, ".") || streq(entry->d_name, ".."))
            continue;
        int type = entry->d_type != DT_UNKNOWN ? entry->d_type : entry_type(fd, entry->d_name);
        DirectoryEntry item = {.name = entry->d_name, .inode = entry->d_ino, .type = (unsigned char)type};
        if (type >= 0)
            VEC_PUSH(&ret->entries, item);
    }
    return 0;
}

void listing_clear(DirectoryListing *listing)
{
    free(listing->entries.items);
    buffer_clear(&listing->storage);
    *listing = (DirectoryListing){};
}
