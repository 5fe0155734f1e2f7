#include "daemon/session_reloader.h"

#include <fcntl.h>

#include "base/path.h"
#include "events/log_file.h"
#include "guard/guard.h"
#include "os/file.h"
#include "os/mountinfo.h"
#include "os/process.h"

typedef struct SessionWatch {
    PolicyWatcher watcher; /* first, for start_reload() */
    uint64_t id;
    Strings denied_paths; /* each deny's pattern, up to its first wildcard */
    pid_t child;          /* 0 unless a reload is running */
} SessionWatch;

/* The child exits with 0 unless the reload should be retried. */
static int start_reload(PolicyWatcher *watcher)
{
    SessionWatch *session = (SessionWatch *)watcher;
    /* The child can outlive a killed daemon, whose listeners the next one must be able to bind. */
    pid_t child = process_spawn(nullptr, SPAWN_CLOSE_FDS, nullptr);
    if (child == 0) {
        Diagnostics diagnostics = {};
        int r = guard_reload(session->id, &diagnostics);
        if (diagnostics.error)
            log_error("%s", diagnostics.error);
        _exit(error_is_transient(r) ? EXIT_FAILURE : EXIT_SUCCESS);
    }
    if (child < 0)
        policy_watcher_finish(watcher, /* retry= */ true);
    else
        session->child = child;
    return child;
}

static void watch_inputs(SessionWatch *session, const Record *record)
{
    AUTO(diagnostics_clear) Diagnostics unused = {};
    strings_clear(&session->denied_paths);
    VEC_EACH(label, &record->labels.labels)
        if (label->classes)
            strings_append_owned(&session->denied_paths, glob_fixed_part(label->pattern));
    WatchedPaths paths = {.inputs = &record->inputs,
                          .loaded_files = &record->loaded_files,
                          .denied_paths = &session->denied_paths};
    if (policy_watcher_watch(&session->watcher, paths, record->read_at, &unused) < 0)
        log_event(&(Event){.action = "deny",
                           .kind = "settings",
                           .target = record->name,
                           .rule = "changes cannot be noticed: raise fs.inotify.max_user_watches",
                           .session = record->name});
}

/* Adds, updates or removes the watch of the session whose record is `file_name`. */
static void update_session(SessionReloader *reloader, const char *file_name)
{
    uint64_t id = strtoull(file_name, nullptr, 10);
    SessionWatch *session = nullptr;
    VEC_EACH(candidate, &reloader->sessions)
        if (candidate->id == id)
            session = candidate;

    AUTO(record_clear) Record record = {};
    int r = record_load(id, &record);
    if (error_is_transient(r))
        return;
    if (r < 0 || !SESSION_KINDS[record.kind].is_reloaded_by_daemon) {
        if (session) {
            policy_watcher_clear(&session->watcher);
            strings_clear(&session->denied_paths);
            *session = reloader->sessions.items[--reloader->sessions.len];
        }
        return;
    }
    PolicyWatcher watcher = {.paths.inotify = reloader->inotify_fd, .on_change = start_reload};
    if (!session)
        session = VEC_PUSH(&reloader->sessions, (SessionWatch){.watcher = watcher, .id = id});
    watch_inputs(session, &record);
}

static void update_all_sessions(SessionReloader *reloader)
{
    AUTO(listing_clear) DirectoryListing listing = {};
    if (listing_read(AT_FDCWD, state_get_path(RECORDS_DIRECTORY), &listing) >= 0)
        VEC_EACH(entry, &listing.entries)
            update_session(reloader, entry->name);
}

/* After a shortage, a watch can be missing or a change unnoticed. */
static void schedule_rescan_after_shortage(SessionReloader *reloader)
{
    if (!reloader->rescan.deadline_ms)
        policy_watcher_finish(&reloader->rescan, /* retry= */ resource_exhaustion_error != 0);
}

static int on_inotify_event(void *context, const struct inotify_event *event)
{
    SessionReloader *reloader = context;
    if (event->mask & IN_Q_OVERFLOW)
        update_all_sessions(reloader);
    if (event->wd == reloader->records_watch && event->len > 0) {
        reloader->records_changed = true;
        update_session(reloader, event->name);
        return 0;
    }
    VEC_EACH(session, &reloader->sessions)
        policy_watcher_handle_event(&session->watcher, event);
    return 0;
}

bool session_reloader_read_changes(SessionReloader *reloader)
{
    reset_resource_exhaustion();
    inotify_each(reloader->inotify_fd, on_inotify_event, reloader);
    schedule_rescan_after_shortage(reloader);
    return EXCHANGE(reloader->records_changed, false);
}

static void handle_new_mount(SessionReloader *reloader, const char *mount_point)
{
    VEC_EACH(session, &reloader->sessions)
        VEC_EACH(path, &session->denied_paths)
            if (path_strip_prefix(*path, mount_point) || path_strip_prefix(mount_point, *path))
                policy_watcher_schedule(&session->watcher);
}

static void find_new_mounts(SessionReloader *reloader)
{
    AUTO(mount_table_clear) MountTable table = {};
    AUTO(map_clear) Map previous = EXCHANGE(reloader->mounts, (Map){});
    if (mount_table_read(&table) < 0)
        return;
    VEC_EACH(mount, &table.mounts) {
        AUTO(free) char *key = xasprintf("%s %s %s", mount->device, mount->root, mount->point);
        if (map_add(&reloader->mounts, 0, bytes_from_string(key)) &&
            !map_get(&previous, 0, bytes_from_string(key)))
            handle_new_mount(reloader, mount->point);
    }
}

void session_reloader_check_mounts(SessionReloader *reloader)
{
    reset_resource_exhaustion();
    find_new_mounts(reloader);
    schedule_rescan_after_shortage(reloader);
}

/* Renews the watches of every session, and schedules its reload. */
static int rescan_sessions(PolicyWatcher *rescan)
{
    SessionReloader *reloader = rescan->context;
    find_new_mounts(reloader);
    update_all_sessions(reloader);
    VEC_EACH(session, &reloader->sessions)
        policy_watcher_schedule(&session->watcher);
    schedule_rescan_after_shortage(reloader);
    return 0;
}

void session_reloader_handle_exit(SessionReloader *reloader, pid_t child, int status)
{
    VEC_EACH(session, &reloader->sessions)
        if (session->child == child) {
            session->child = 0;
            policy_watcher_finish(&session->watcher, /* retry= */ status != 0);
        }
}

int64_t session_reloader_dispatch(SessionReloader *reloader)
{
    policy_watcher_dispatch(&reloader->rescan);
    int64_t next_ms = reloader->rescan.deadline_ms;
    size_t child_count = 0;
    VEC_EACH(session, &reloader->sessions)
        child_count += session->child != 0;
    VEC_EACH(session, &reloader->sessions) {
        /* The exit of a child leads to the next call. */
        if (session->child || child_count == MAX_RELOAD_CHILDREN)
            continue;
        child_count += policy_watcher_dispatch(&session->watcher) > 0;
        int64_t deadline_ms = session->watcher.deadline_ms;
        if (deadline_ms && (!next_ms || deadline_ms < next_ms))
            next_ms = deadline_ms;
    }
    return next_ms;
}

int session_reloader_open(SessionReloader *reloader)
{
    reloader->rescan = (PolicyWatcher){.on_change = rescan_sessions, .context = reloader};
    TRY(reloader->inotify_fd = negative_errno(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)));
    TRY(reloader->records_watch = negative_errno(inotify_add_watch(
            reloader->inotify_fd, state_get_path(RECORDS_DIRECTORY), IN_MOVED_TO | IN_DELETE)));
    reset_resource_exhaustion();
    rescan_sessions(&reloader->rescan);
    return reloader->inotify_fd;
}
