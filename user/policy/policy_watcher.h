/* Decides when to reload a policy: it watches the inputs, debounces changes, retries with backoff, and
 * suppresses repeated errors. It has no event loop. The owner passes it inotify events, and calls
 * policy_watcher_dispatch() when `deadline_ms` is reached. */
#pragma once

#include "os/path_watcher.h"
#include "os/retry.h"
#include "policy/reload.h"

/* The owner sets paths.inotify, on_change and context, and zeroes the rest. */
typedef struct PolicyWatcher {
    Watcher paths;
    /* Reloads, or starts to. The reload ends with policy_watcher_finish() and policy_watcher_watch(). */
    int (*on_change)(struct PolicyWatcher *watcher);
    void *context;
    int64_t deadline_ms; /* by clock_milliseconds(), or 0 if no reload is scheduled */
    bool is_disabled;    /* the policy has no inputs that can be read again */
    Backoff backoff;
    char *last_error;
} PolicyWatcher;

typedef struct {
    const Strings *inputs;       /* their content is watched */
    const Strings *loaded_files; /* the inputs that existed when they were read */
    const Strings *denied_paths; /* the structure along them is watched; can be nullptr */
} WatchedPaths;

/* Replaces the watches. Schedules a reload if an input has been changed or removed since `read_at`, by
 * policy_get_time_ms(). Fails if the kernel has no watch left. */
int policy_watcher_watch(PolicyWatcher *watcher, WatchedPaths paths, int64_t read_at,
                         Diagnostics *diagnostics);
/* Schedules a reload if `event` is about a watched path. */
void policy_watcher_handle_event(PolicyWatcher *watcher, const struct inotify_event *event);
/* Schedules a reload in RELOAD_DEBOUNCE_MS, unless one is due earlier. */
void policy_watcher_schedule(PolicyWatcher *watcher);
/* If a reload is due, calls reset_resource_exhaustion() and on_change, and returns its result. Else returns
 * 0. */
int policy_watcher_dispatch(PolicyWatcher *watcher);
/* Ends a reload. With `retry`, schedules the next attempt with backoff; without, resets the backoff. */
void policy_watcher_finish(PolicyWatcher *watcher, bool retry);
/* Stores a copy of `error`, which is nullptr after a success. Returns whether it is a new error, to report.
 */
bool policy_watcher_set_error(PolicyWatcher *watcher, const char *error);
/* Frees its memory. The inotify descriptor stays open. */
void policy_watcher_clear(PolicyWatcher *watcher);
