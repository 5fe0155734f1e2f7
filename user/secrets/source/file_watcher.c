#include "secrets/source/file_watcher.h"

#include <fcntl.h>

#include "os/file.h"
#include "os/retry.h"

int secret_file_open(const SecretFile *file)
{
    if (file->directory == AT_FDCWD)
        return negative_errno(open(file->path, O_PATH | O_CLOEXEC));
    return open_beneath(file->directory, strrchr(file->path, '/') + 1);
}

static void check_file(const SecretFileWatcher *watcher, SecretFile *file, bool force)
{
    struct stat status = {};
    AUTO(close) int path_fd = secret_file_open(file);
    (void)fstat(path_fd, &status);
    if (!force && (error_is_transient(path_fd) || file_is_unchanged(&file->seen, &status)))
        return;
    AUTO(free) char *link = fd_path(path_fd);
    AUTO(close) int fd = S_ISREG(status.st_mode) ? negative_errno(open(link, O_RDONLY | O_CLOEXEC)) : -ENOENT;
    if ((force || !error_is_transient(fd)) && watcher->on_change(watcher->context, file->path, fd) >= 0)
        file->seen = status;
}

void secret_file_watcher_check(SecretFileWatcher *watcher, bool force)
{
    VEC_EACH(file, &watcher->files)
        check_file(watcher, file, force);
}

void secret_file_watcher_handle_event(SecretFileWatcher *watcher, const struct inotify_event *event)
{
    if (!watcher_matches_event(&watcher->paths, event))
        return;
    watcher->needs_watches = true;
    /* A file that has only been created is still being written. */
    watcher->is_written |= event->mask & (IN_CLOSE_WRITE | IN_MOVE | IN_DELETE | IN_Q_OVERFLOW | IN_ISDIR) ||
                           (event->mask & IN_CREATE && watcher_names_link(&watcher->paths, event));
}

int secret_file_watcher_update(SecretFileWatcher *watcher, Diagnostics *diagnostics)
{
    if (EXCHANGE(watcher->needs_watches, false)) {
        watcher_clear(&watcher->paths);
        VEC_EACH(file, &watcher->files)
            TRY_OR(diagnostics, watcher_add(&watcher->paths, file->path, WATCH_CONTENT),
                   "cannot watch %s (raise fs.inotify.max_user_watches)", file->path);
    }
    /* Two writes within one clock tick can leave the same status. */
    if (EXCHANGE(watcher->is_written, false))
        secret_file_watcher_check(watcher, /* force= */ true);
    return 0;
}
