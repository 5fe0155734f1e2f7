#include "staging/entry_files.h"

#include "os/file.h"

int entry_files_read(const StagingStore *store, const StagedEntry *entry, EntryFiles *ret)
{
    ret->fd = staging_store_open_entry(store, entry);
    TRY(ret->fd);
    TRY(file_tree_read(ret->fd, "base", &ret->base));
    TRY(file_tree_read(ret->fd, "copy", &ret->copy));
    /* A session can give an empty `copy` the mode of a mount point. */
    if (ret->copy.len == 0)
        VEC_PUSH(&ret->copy, (TreeFile){.path = xstrdup(""), .mode = S_IFREG | 0644});
    return 0;
}

void entry_files_clear(EntryFiles *files)
{
    close_auto(&files->fd);
    file_tree_clear(&files->base);
    file_tree_clear(&files->copy);
    files->fd = -1;
}

bool entry_files_are_blank(const EntryFiles *files)
{
    return files->base.len == 0 && files->copy.len == 1 && files->copy.items[0].content.len == 0;
}

static int replace_below(const EntryFiles *files, const char *root, const char *path, const TreeFile *file)
{
    AUTO(free) char *full_path = tree_join_path(root, path);
    const char *name;
    AUTO(close) int parent = open_parent_directory(files->fd, full_path, &name);
    TRY(parent);
    return tree_file_replace(parent, name, file, (ReplaceOptions){.scratch_directory = files->fd});
}

int entry_files_write_base(const EntryFiles *files, const char *path, const TreeFile *file)
{
    return replace_below(files, "base", path, file);
}

int entry_files_write_copy(const EntryFiles *files, const char *path, const TreeFile *file)
{
    if (*path)
        return replace_below(files, "copy", path, file);
    mode_t mode = file_tree_find(&files->copy, "")->mode;
    if (file->mode != 0 && (file->mode & S_IFMT) != (mode & S_IFMT))
        return -EEXIST;
    if (S_ISDIR(mode))
        return 0;
    if (!(mode & S_IWUSR))
        TRY(negative_errno(fchmodat(files->fd, "copy", (mode & ACCESSPERMS) | S_IWUSR, 0)));
    AUTO(close)
    int fd = negative_errno(openat(files->fd, "copy", O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    TRY(fd);
    TRY(fd_write_all(fd, buffer_bytes(&file->content)));
    TRY(negative_errno(ftruncate(fd, (off_t)file->content.len)));
    return negative_errno(fchmod(fd, (file->mode != 0 ? file->mode : mode) & ACCESSPERMS));
}

int git_lock_acquire(int directory, const char *name, GitLock *ret)
{
    AUTO(free) char *lock_name = xasprintf("%s.lock", name);
    int r = file_create(directory, lock_name, 0600, bytes_from_string(""));
    if (r < 0)
        return r == -EEXIST ? -EBUSY : r;
    *ret = (GitLock){.directory = directory, .name = TAKE(lock_name)};
    return 0;
}

void git_lock_release(GitLock *lock)
{
    if (lock->name)
        unlinkat(lock->directory, lock->name, 0);
    free(TAKE(lock->name));
}
