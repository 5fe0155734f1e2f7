/* Whole files and directory listings. An int result is -errno on failure, and descriptors are O_CLOEXEC. */
#pragma once

#include <dirent.h> /* DT_* */
#include <fcntl.h>  /* AT_FDCWD, O_* */
#include <sys/stat.h>

#include "base/bytes.h"

/* Both append to *into, and return -EFBIG past `limit` bytes. So that a terminal or a FIFO cannot block it,
 * file_read() returns -EISDIR or -ENODEV for anything but a regular file. */
int fd_read_all(int fd, size_t limit, Buffer *into);
int file_read(const char *path, size_t limit, Buffer *into);
/* file_read() for the file of the O_PATH descriptor `fd`. A negative `fd` is returned as the error. */
int file_read_from_fd(int fd, size_t limit, Buffer *into);
/* file_read() for a path that open_in_root() resolves. */
int file_read_in_root(int root, const char *path, size_t limit, Buffer *into);

int fd_write_all(int fd, Bytes bytes);
/* Returns -EEXIST if `name` exists. */
int file_create(int directory, const char *name, mode_t mode, Bytes content);
/* Creates or replaces `path` atomically, by renaming a synced temporary file. */
int file_replace(const char *path, mode_t mode, Bytes content);
/* Writes to a file that exists, such as a kernel setting. */
int file_write_string(int directory, const char *name, const char *text);

/* Removes `path` recursively, and ignores errors. */
void tree_remove(const char *path);

/* Each of these returns an O_PATH descriptor. open_restricted() is openat2() with O_* and RESOLVE_* flags. */
int open_restricted(int directory, const char *path, uint64_t flags, uint64_t resolve_flags);
/* Resolves `path` as if `root` were the root directory. */
int open_in_root(int root, const char *path);
/* Returns -EXDEV if `path` or a symbolic link in it leaves `directory`. */
int open_beneath(int directory, const char *path);
/* Follows no symbolic link in any component. An empty `path` means `base`. */
int directory_open(int base, const char *path);
/* Both create the absent components with mode 0700. Only directory_make() follows symbolic links. */
int directory_make_below(int base, const char *path);
int directory_make(const char *path);

/* realpath() that records resource exhaustion. Returns a path that the caller frees, or NULL. */
char *path_resolve(const char *path);
/* Returns "/proc/self/fd/`fd`", which the caller frees. */
char *fd_path(int fd);

static inline bool file_is_unchanged(const struct stat *before, const struct stat *now)
{
    return before->st_ino == now->st_ino && before->st_size == now->st_size &&
           before->st_ctim.tv_sec == now->st_ctim.tv_sec && before->st_ctim.tv_nsec == now->st_ctim.tv_nsec;
}

static inline bool error_is_absent(int error)
{
    return error == -ENOENT || error == -ENOTDIR;
}

typedef struct {
    const char *name;
    uint64_t inode;
    unsigned char type; /* DT_*, never DT_UNKNOWN */
} DirectoryEntry;

typedef struct {
    VEC(DirectoryEntry) entries;
    Buffer storage;
} DirectoryListing;

/* Lists all but "." and "..". The directory may be an O_PATH descriptor. */
int listing_read(int directory, const char *name, DirectoryListing *ret);
void listing_clear(DirectoryListing *listing);
#define listing_clear_auto listing_clear

/* Returns the DT_* type of an entry, without following a symbolic link. */
int entry_type(int directory, const char *name);
