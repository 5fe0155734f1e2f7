/* Reloads each session's policy, in a child process, when its inputs change: its settings files, or the
 * links, directories and mounts along its denied paths. It has no event loop. */
#pragma once

#include <sys/types.h>

#include "policy/policy_watcher.h"

constexpr size_t MAX_RELOAD_CHILDREN = 8;

typedef struct {
    int inotify_fd, records_watch;
    bool records_changed;
    VEC(struct SessionWatch) sessions;
    Map mounts;
    PolicyWatcher rescan; /* watches no path; scheduled when a change may have been missed */
} SessionReloader;

/* Returns inotify_fd. Schedules a reload of every session, since anything can change while no daemon runs. */
int session_reloader_open(SessionReloader *reloader);

/* Call session_reloader_dispatch() after each of these three. */
/* Reads inotify_fd, and returns whether a session record was written or removed. */
bool session_reloader_read_changes(SessionReloader *reloader);
void session_reloader_check_mounts(SessionReloader *reloader);
/* `status` is from waitpid(). Ignores a `child` that is not a reload. */
void session_reloader_handle_exit(SessionReloader *reloader, pid_t child, int status);

/* Starts the reloads that are due. Returns when to call it again, by clock_milliseconds(), or 0 for never. */
int64_t session_reloader_dispatch(SessionReloader *reloader);
