#include "os/cgroup.h"

#include <limits.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/path.h"
#include "os/file.h"
#include "os/mountinfo.h"

#define FILEID_KERNFS 0xfe

static bool is_cgroup(const char *path)
{
    struct statfs status;
    return statfs(path, &status) == 0 && status.f_type == CGROUP2_SUPER_MAGIC &&
           entry_type(AT_FDCWD, path) == DT_DIR;
}

static char *find_hierarchy(void)
{
    static const char *const DEFAULT_MOUNT_POINTS[] = {"/sys/fs/cgroup", "/sys/fs/cgroup/unified"};
    ARRAY_EACH(path, DEFAULT_MOUNT_POINTS)
        if (is_cgroup(*path))
            return xstrdup(*path);
    AUTO(mount_table_clear) MountTable table = {};
    if (mount_table_read(&table) >= 0)
        VEC_EACH(mount, &table.mounts)
            if (streq(mount->type, "cgroup2") && is_cgroup(mount->point))
                return xstrdup(mount->point);
    return NULL;
}

int cgroup_find(const char *name, Diagnostics *diagnostics, Cgroup *ret)
{
    AUTO(free) char *root = find_hierarchy();
    if (!root)
        return diagnostics_set_error(diagnostics, -ENOTSUP,
                                     "no cgroup2 file system is mounted; mount one on /sys/fs/cgroup");
    AUTO(free) char *path = realpath(name, NULL);
    if (!path || !is_cgroup(path)) {
        AUTO(free) char *in_root = xasprintf("%s/%s", root, name);
        free(path);
        path = realpath(in_root, NULL);
    }
    struct stat status;
    if (!*name || !path || !is_cgroup(path) || stat(path, &status) < 0)
        return diagnostics_set_error(diagnostics, -EINVAL,
                                     "there is no cgroup \"%s\", as a directory or below %s", name, root);

    unsigned level = 0;
    AUTO(free) char *ancestor = xstrdup(path);
    for (char *slash; (slash = strrchr(ancestor, '/')); level++) {
        *slash = '\0';
        if (!is_cgroup(ancestor))
            break;
    }
    *ret = (Cgroup){.path = TAKE(path), .id = status.st_ino, .level = level};
    return 0;
}

int cgroup_make(const char *parent, const char *name, Diagnostics *diagnostics, Cgroup *ret)
{
    AUTO(cgroup_clear) Cgroup ancestor = {};
    TRY(cgroup_find(parent, diagnostics, &ancestor));
    AUTO(free) char *path = path_join(ancestor.path, name);
    if (mkdir(path, 0755) < 0 && errno != EEXIST)
        return diagnostics_set_errno(diagnostics, negative_errno(-1), "cannot make the cgroup %s", path);
    return cgroup_find(path, diagnostics, ret);
}

int cgroup_name_of(pid_t pid, char **ret)
{
    AUTO(free) char *path = pid ? xasprintf("/proc/%d/cgroup", pid) : xstrdup("/proc/self/cgroup");
    AUTO(buffer_clear) Buffer text = {};
    TRY(file_read(path, MIB, &text));
    for (Bytes rest = buffer_bytes(&text); rest.len > 0;) {
        Bytes line = bytes_split_next(&rest, '\n');
        if (bytes_has_prefix(line, bytes_from_string("0::"))) {
            *ret = bytes_copy(bytes_skip(line, strlen("0::")));
            return 0;
        }
    }
    return -ENOENT;
}

void cgroup_clear(Cgroup *cgroup)
{
    free(TAKE(cgroup->path));
}

int cgroup_open(uint64_t id)
{
    AUTO(free) struct file_handle *handle = check_alloc(malloc(sizeof(*handle) + sizeof(id)));
    *handle = (struct file_handle){.handle_bytes = sizeof(id), .handle_type = FILEID_KERNFS};
    memcpy(handle->f_handle, &id, sizeof(id));
    AUTO(free) char *root = find_hierarchy();
    AUTO(close) int hierarchy = root ? open(root, O_RDONLY | O_CLOEXEC) : -1;
    return negative_errno(open_by_handle_at(hierarchy, handle, O_RDONLY | O_CLOEXEC));
}

char *cgroup_directory(int fd)
{
    char path[PATH_MAX] = "";
    AUTO(free) char *link = fd_path(fd);
    return readlink(link, path, sizeof(path) - 1) > 0 ? xstrdup(path) : NULL;
}

/* Reading /proc/self/cgroup takes cgroup_mutex, which the kernel holds while it creates a cgroup. */
void cgroup_await_new(void)
{
    AUTO(free) char *unused = NULL;
    (void)cgroup_name_of(0, &unused);
}

void cgroup_destroy(const char *path)
{
    AUTO(free) char *kill = path_join(path, "cgroup.kill");
    (void)file_write_string(AT_FDCWD, kill, "1");
    for (int waited_ms = 0; rmdir(path) < 0 && errno == EBUSY && waited_ms < 5000; waited_ms++)
        usleep(1000);
}

int cgroup_join(const Cgroup *cgroup)
{
    AUTO(free) char *path = path_join(cgroup->path, "cgroup.procs");
    return file_write_string(AT_FDCWD, path, "0");
}

int cgroup_members(const char *path, Pids *into)
{
    AUTO(free) char *list = path_join(path, "cgroup.procs");
    AUTO(buffer_clear) Buffer text = {};
    AUTO(listing_clear) DirectoryListing listing = {};
    int r = file_read(list, 64 * MIB, &text);
    /* A threaded cgroup's processes are listed by its parent. */
    if (r >= 0 || r == -EOPNOTSUPP)
        r = listing_read(AT_FDCWD, path, &listing);
    if (r < 0)
        return r == -ENOENT || r == -ENODEV ? 0 : r;
    for (Bytes rest = buffer_bytes(&text); rest.len > 0;)
        VEC_PUSH(into, (pid_t)strtol(bytes_split_next(&rest, '\n').data, NULL, 10));
    VEC_EACH(entry, &listing.entries) {
        AUTO(free) char *child = path_join(path, entry->name);
        if (entry->type == DT_DIR)
            TRY(cgroup_members(child, into));
    }
    return 0;
}
