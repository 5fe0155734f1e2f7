/* A project's staged writes: the session's own versions of files that would run or apply outside it.
 *
 * The store is the directory PROJECT_STATE_STAGED. Each entry is a subdirectory, named by its ID, with:
 *   path  the absolute path of the staged file or directory, without links
 *   base  what the session saw there before its changes; absent if there was nothing
 *   copy  the session's version, a regular file or a directory
 * An entry appears and disappears by one rename() in the store, so that sessions can watch for it. Sessions
 * bind-mount `copy`, so it keeps its inode. Its content is untrusted. */
#pragma once

#include <sys/stat.h>

#include "policy/base_directories.h"
#include "staging/host_files.h"

typedef struct {
    char *path;
    const BaseDirectories *directories; /* borrowed */
    int fd;                             /* an O_PATH descriptor of `path` */
} StagingStore;

typedef struct {
    char *id, *path;
} StagedEntry;

typedef VEC(StagedEntry) StagedEntries;

/* Returns -ENOENT if the project has no store and `create` is false. */
int staging_store_open(const BaseDirectories *directories, bool create, StagingStore *ret);
void staging_store_close(StagingStore *store);
#define staging_store_close_auto staging_store_close

/* Waits for the store's exclusive lock, and returns the descriptor that holds it. Each function that changes
 * an entry needs it. */
int staging_store_lock(const StagingStore *store);

int staging_store_list(const StagingStore *store, StagedEntries *into);
void staged_entries_clear(StagedEntries *entries);
#define staged_entries_clear_auto staged_entries_clear
void staged_entry_clear(StagedEntry *entry);
#define staged_entry_clear_auto staged_entry_clear

/* Creates the entry for `path`, with what `view` shows there in both `base` and `copy`. If that is absent,
 * `copy` is empty and has `mode`, which includes S_IFREG or S_IFDIR. Returns the existing entry if `path` has
 * one, -ELOOP if `view` shows a link, and -EFBIG if it shows more than staging/file_tree.h allows. */
int staging_store_add(const StagingStore *store, const char *path, StagingView view, mode_t mode,
                      StagedEntry *ret);
/* Records that a directory above the entry has been renamed. */
int staging_store_set_path(const StagingStore *store, StagedEntry *entry, const char *path);
int staging_store_remove(const StagingStore *store, const StagedEntry *entry);

/* Removes the file, link or tree `name`. Follows no link. */
int staging_remove_tree(int directory, const char *name);

/* Returns an O_PATH descriptor of the entry's directory. */
int staging_store_open_entry(const StagingStore *store, const StagedEntry *entry);
