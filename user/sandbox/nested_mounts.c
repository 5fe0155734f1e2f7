#include "sandbox/nested_mounts.h"

#include <poll.h>
#include <pthread.h>

#include "os/file.h"
#include "os/mountinfo.h"

/* The table of the namespace that was checked last. `mountinfo` keeps that namespace, and so its inode
 * number, alive, and signals each change of its mounts. */
static struct {
    pthread_mutex_t lock;
    ino_t namespace;
    int mountinfo;
    MountTable table;
} cache = {.lock = PTHREAD_MUTEX_INITIALIZER, .mountinfo = -1};

static int update_cache(const Caller *caller)
{
    struct stat status;
    AUTO(close) int namespace = caller_open_proc(caller, "ns/mnt", O_PATH);
    TRY(namespace);
    TRY(negative_errno(fstat(namespace, &status)));
    struct pollfd change = {.fd = cache.mountinfo, .events = POLLPRI};
    if (status.st_ino == cache.namespace && poll(&change, 1, 0) == 0)
        return 0;

    close_auto(&cache.mountinfo);
    mount_table_clear(&cache.table);
    cache.namespace = 0;
    cache.mountinfo = caller_open_proc(caller, "mountinfo", O_RDONLY);
    TRY(mount_table_read_fd(cache.mountinfo, &cache.table));
    cache.namespace = status.st_ino;
    return 0;
}

int nested_mounts_check(const Caller *caller, const char *path)
{
    pthread_mutex_lock(&cache.lock);
    int r = update_cache(caller);
    VEC_EACH(mount, &cache.table.mounts)
        if (streq(mount->point, path))
            r = -EBUSY;
    pthread_mutex_unlock(&cache.lock);
    return r;
}
