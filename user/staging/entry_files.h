/* The files of one entry of the store, and git's lock on the host's file. The caller holds the store's lock.
 */
#pragma once

#include "staging/file_tree.h"
#include "staging/store.h"

typedef struct {
    int fd; /* of the entry's directory */
    FileTree base, copy;
} EntryFiles;

/* Initialize *ret with fd = -1. An empty `copy` with an absent `base` is read as it is. */
int entry_files_read(const StagingStore *store, const StagedEntry *entry, EntryFiles *ret);
void entry_files_clear(EntryFiles *files);
#define entry_files_clear_auto entry_files_clear

/* Whether `copy` is an empty file or directory and `base` is absent, which counts as no change. */
bool entry_files_are_blank(const EntryFiles *files);

/* Both replace the file at the relative `path` on disk, and leave the trees in memory as they are. `copy`
 * itself keeps its inode: removing it empties it. */
int entry_files_write_base(const EntryFiles *files, const char *path, const TreeFile *file);
int entry_files_write_copy(const EntryFiles *files, const char *path, const TreeFile *file);

typedef struct {
    int directory; /* borrowed */
    char *name;    /* nullptr unless the lock is held */
} GitLock;

/* Creates `name`.lock in `directory`. Returns -EBUSY if it exists. */
int git_lock_acquire(int directory, const char *name, GitLock *ret);
void git_lock_release(GitLock *lock);
#define git_lock_release_auto git_lock_release
