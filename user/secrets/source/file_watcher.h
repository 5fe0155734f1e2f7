/* Detects that a masked file has been rotated or removed. It opens the new file for the supervisor, which
 * cannot open files, and never reads it. */
#pragma once

#include <sys/stat.h>

#include "base/diagnostics.h"
#include "os/path_watcher.h"

typedef struct {
    const char *path; /* as the mask spells it */
    int directory;    /* AT_FDCWD to open `path`; else its last component is opened beneath this descriptor */
    struct stat seen; /* the status that on_change last accepted; zero for an absent file */
} SecretFile;

typedef struct {
    VEC(SecretFile) files;
    /* `fd` is open for reading during the call, or is negative if the file is gone. After a negative result,
     * the next check reports the file again. */
    int (*on_change)(void *context, const char *path, int fd);
    void *context;
    Watcher paths; /* the owner sets paths.inotify to use the last two functions */
    bool needs_watches, is_written;
} SecretFileWatcher;

/* Returns an O_PATH descriptor for the file, or -errno. */
int secret_file_open(const SecretFile *file);
/* Calls on_change for each file whose status has changed, or with `force` for every file. */
void secret_file_watcher_check(SecretFileWatcher *watcher, bool force);

void secret_file_watcher_handle_event(SecretFileWatcher *watcher, const struct inotify_event *event);
/* Renews the watches if `needs_watches`, and reports every file if `is_written`. Call it after each batch of
 * events. */
int secret_file_watcher_update(SecretFileWatcher *watcher, Diagnostics *diagnostics);
