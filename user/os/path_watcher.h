/* inotify watches for paths, including paths that do not exist yet or that pass through symbolic links.
 * Watchers can share one inotify descriptor. After a matching event, clear the watcher and add them again. */
#pragma once

#include <sys/inotify.h>

#include "base/map.h"

typedef struct {
    int inotify;
    Map watch_types;       /* (watch descriptor, entry name) to a mask of WatchType bits */
    Map watch_descriptors; /* by (WatchType, directory) */
    Strings directories;
} Watcher;

typedef enum {
    WATCH_CONTENT,   /* any change to the content of the path, or of a file directly in it */
    WATCH_STRUCTURE, /* a new directory or link as a component of the path, or a new link directly in it */
} WatchType;

/* `path` is absolute. Returns 0, or -ENOSPC if the inotify watch limit is reached. */
int watcher_add(Watcher *watcher, const char *path, WatchType type);
bool watcher_matches_event(const Watcher *watcher, const struct inotify_event *event);
/* Whether the entry that `event` names is a symbolic link. `event` must match `watcher`. */
bool watcher_names_link(const Watcher *watcher, const struct inotify_event *event);
/* Forgets every path, and keeps the descriptor. */
void watcher_clear(Watcher *watcher);

/* Reads one batch of events, and calls `handle` for each. Returns 0, or the first -errno from `handle`. */
int inotify_each(int inotify, int (*handle)(void *context, const struct inotify_event *event), void *context);
