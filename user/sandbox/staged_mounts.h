/* Shows a session its staged files: the copy of each entry in the store is mounted at the entry's path. A
 * file that the host lacks gets an empty mount point there, until the session ends.
 *
 * The caller holds the file broker's exclusive lock, except for the functions that take a const pointer. */
#pragma once

#include <sys/inotify.h>

#include "sandbox/broker_rules.h"
#include "staging/store.h"

typedef struct {
    StagedEntry entry;
    bool is_removed;  /* the session has removed it, but the host's file keeps its name visible */
    bool is_modified; /* a writer has closed the copy since it was last promoted */
    bool is_synced;   /* the host's file has not changed since staged_mounts_sync() */
    int copy_watch, host_watch;
} StagedMount;

/* The owner sets the members up to `started_at`. */
typedef struct {
    const BrokerRules *rules;
    const BaseDirectories *directories;
    int root, inotify;
    int64_t started_at; /* when the first overrides were read, by policy_get_time_ms() */
    StagingStore store; /* its path is nullptr until it is opened */
    int store_watch;
    VEC(StagedMount) mounts;
    int64_t deadline_ms;    /* when staged_mounts_sync() has work, by clock_milliseconds(); or 0 */
    bool has_exposed_names; /* a copy has gone, so its override must be mounted again; the caller resets this
                             */
} StagedMounts;

/* Schedules a sync of the entry at or above `path`, whose override has changed. */
void staged_mounts_invalidate(StagedMounts *staged, const char *path);
void staged_mounts_handle_event(StagedMounts *staged, const struct inotify_event *event);
/* Mounts the store's entries, follows the changes of the host, of `review` and of other sessions, and
 * promotes what writers have closed. */
void staged_mounts_sync(StagedMounts *staged);
/* Once every process has ended, removes the entries without changes, and the mount points. */
void staged_mounts_finish(StagedMounts *staged);

/* Returns NULL if `path` has no entry. The result is valid until the next call that changes *staged. */
StagedMount *staged_mounts_find(const StagedMounts *staged, const char *path);
/* Whether `status` is that of the copy for `path`, or of a file in the copy of a directory above it. */
bool staged_mounts_show(const StagedMounts *staged, const char *path, const struct stat *status);
/* Returns the entry at or above `path`, or NULL. */
const StagedMount *staged_mounts_find_above(const StagedMounts *staged, const char *path);
bool staged_mounts_exist_below(const StagedMounts *staged, const char *directory);

/* Creates and mounts the entry for `path` if needed, and returns an O_PATH descriptor of the mounted copy.
 * Use only that: the host can detach the mount at any time. `mode` has the type and the mode of a new copy.
 */
int staged_mounts_open(StagedMounts *staged, const char *path, mode_t mode);
/* Replaces the content of the file `path`, and promotes what is inert before it returns. */
int staged_mounts_replace(StagedMounts *staged, const char *path, mode_t mode, Bytes content,
                          bool holds_git_lock);
/* Unmounts and deletes the entry for `path`, if there is one. With `removes_base`, the files of a staged
 * directory are removed from the host's too. */
int staged_mounts_drop(StagedMounts *staged, const char *path, bool removes_base);
/* Updates the entries below a directory that has been renamed. */
int staged_mounts_move(StagedMounts *staged, const char *from, const char *to);
