#include "os/path_watcher.h"

#include <limits.h>

#include "base/path.h"
#include "os/file.h"

#define MAX_HOPS 40
/* Keys of `watch_types` that no entry can have as its name. */
#define ANY_NAME_KEY bytes_from_string("")
#define DIRECTORY_INDEX_KEY bytes_from_string("/")

/* Returns the watch descriptor, -ENOSPC, or 0 if the directory cannot be watched for another reason. */
static int watch_directory(Watcher *watcher, const char *directory, WatchType type)
{
    size_t *cached_wd = map_get_or_insert(&watcher->watch_descriptors, type, bytes_from_string(directory));
    if (*cached_wd)
        return (int)*cached_wd;
    uint32_t mask = IN_CREATE | IN_MOVE | IN_DELETE | (type == WATCH_CONTENT ? IN_CLOSE_WRITE : 0);
    int wd = negative_errno(inotify_add_watch(watcher->inotify, directory, mask | IN_MASK_ADD | IN_ONLYDIR));
    if (wd < 0)
        return wd == -ENOSPC ? wd : 0;
    strings_append_owned(&watcher->directories, xstrdup(directory));
    *map_get_or_insert(&watcher->watch_types, (uint64_t)wd, DIRECTORY_INDEX_KEY) = watcher->directories.len;
    *cached_wd = (size_t)wd;
    return wd;
}

static int watch_entry(Watcher *watcher, const char *directory, Bytes name, WatchType type)
{
    int wd = watch_directory(watcher, directory, type);
    if (wd > 0)
        *map_get_or_insert(&watcher->watch_types, (uint64_t)wd, name) |= 1U << type;
    return wd;
}

static int watch_path(Watcher *watcher, const char *path, WatchType type, int hop_count)
{
    AUTO(buffer_clear) Buffer prefix = {};
    buffer_add_byte(&prefix, '/');
    for (Bytes rest = bytes_from_string(path), name; (name = path_next(&rest)).len > 0;) {
        TRY(watch_entry(watcher, prefix.data, name, type));
        path_push(&prefix, name);
        char target[PATH_MAX] = "";
        if (readlink(prefix.data, target, sizeof(target) - 1) < 0) {
            if (errno != EINVAL)
                return 0;
            continue;
        }
        AUTO(free) char *directory = path_join(prefix.data, "..");
        AUTO(free) char *remainder = xasprintf("%s/%s", target, rest.data);
        AUTO(free) char *resolved = path_join(directory, remainder);
        if (hop_count >= MAX_HOPS)
            return 0;
        return watch_path(watcher, resolved, type, hop_count + 1);
    }
    TRY(watch_entry(watcher, prefix.data, ANY_NAME_KEY, type));
    return 0;
}

int watcher_add(Watcher *watcher, const char *path, WatchType type)
{
    return watch_path(watcher, path, type, 0);
}

bool watcher_matches_event(const Watcher *watcher, const struct inotify_event *event)
{
    if (event->len == 0)
        return event->mask & IN_Q_OVERFLOW;
    size_t name_types = map_get(&watcher->watch_types, (uint64_t)event->wd, bytes_from_string(event->name));
    size_t types = name_types | map_get(&watcher->watch_types, (uint64_t)event->wd, ANY_NAME_KEY);
    if (types & 1U << WATCH_CONTENT)
        return true;
    if (!types || !(event->mask & (IN_CREATE | IN_MOVED_TO)))
        return false;
    return event->mask & IN_ISDIR ? name_types != 0 : watcher_names_link(watcher, event);
}

bool watcher_names_link(const Watcher *watcher, const struct inotify_event *event)
{
    size_t directory = map_get(&watcher->watch_types, (uint64_t)event->wd, DIRECTORY_INDEX_KEY);
    AUTO(free) char *path = path_join(watcher->directories.items[directory - 1], event->name);
    return entry_type(AT_FDCWD, path) == DT_LNK;
}

void watcher_clear(Watcher *watcher)
{
    map_clear(&watcher->watch_types);
    map_clear(&watcher->watch_descriptors);
    strings_clear(&watcher->directories);
}

int inotify_each(int inotify, int (*handle)(void *context, const struct inotify_event *event), void *context)
{
    alignas(struct inotify_event) char events[16 * KIB];
    ssize_t length = read(inotify, events, sizeof(events));
    for (ssize_t offset = 0; offset < length;) {
        const struct inotify_event *event = (const void *)(events + offset);
        TRY(handle(context, event));
        offset += (ssize_t)(sizeof(*event) + event->len);
    }
    return 0;
}
