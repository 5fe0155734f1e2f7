#include "policy/policy_watcher.h"

#include "os/process.h"

static void schedule_at(PolicyWatcher *watcher, int64_t deadline_ms)
{
    if (!watcher->is_disabled && (!watcher->deadline_ms || deadline_ms < watcher->deadline_ms))
        watcher->deadline_ms = deadline_ms;
}

void policy_watcher_schedule(PolicyWatcher *watcher)
{
    schedule_at(watcher, clock_milliseconds() + RELOAD_DEBOUNCE_MS);
}

static int watch_paths(Watcher *watcher, const Strings *paths, WatchType type, Diagnostics *diagnostics)
{
    VEC_EACH(path, paths)
        TRY_OR(diagnostics, watcher_add(watcher, *path, type),
               "cannot watch %s (raise fs.inotify.max_user_watches)", *path);
    return 0;
}

int policy_watcher_watch(PolicyWatcher *watcher, WatchedPaths paths, int64_t read_at,
                         Diagnostics *diagnostics)
{
    const Strings *inputs = paths.inputs;
    watcher_clear(&watcher->paths);
    watcher->is_disabled = inputs->len == 0;
    int r = watch_paths(&watcher->paths, inputs, WATCH_CONTENT, diagnostics);
    if (r >= 0 && paths.denied_paths)
        r = watch_paths(&watcher->paths, paths.denied_paths, WATCH_STRUCTURE, diagnostics);
    /* No event reports a change between reading the inputs and watching them. */
    if (policy_inputs_changed(inputs, read_at) || policy_files_removed(paths.loaded_files, read_at))
        policy_watcher_schedule(watcher);
    return r;
}

void policy_watcher_handle_event(PolicyWatcher *watcher, const struct inotify_event *event)
{
    if (watcher_matches_event(&watcher->paths, event))
        policy_watcher_schedule(watcher);
}

int policy_watcher_dispatch(PolicyWatcher *watcher)
{
    if (clock_get_timeout(watcher->deadline_ms) != 0)
        return 0;
    watcher->deadline_ms = 0;
    reset_resource_exhaustion();
    return watcher->on_change(watcher);
}

void policy_watcher_finish(PolicyWatcher *watcher, bool retry)
{
    if (retry)
        schedule_at(watcher, backoff_schedule(&watcher->backoff));
    else
        watcher->backoff = (Backoff){};
}

bool policy_watcher_set_error(PolicyWatcher *watcher, const char *error)
{
    bool is_new = error && !(watcher->last_error && streq(watcher->last_error, error));
    string_replace(&watcher->last_error, error);
    return is_new;
}

void policy_watcher_clear(PolicyWatcher *watcher)
{
    watcher_clear(&watcher->paths);
    free(TAKE(watcher->last_error));
}
