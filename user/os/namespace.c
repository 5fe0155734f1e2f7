#include "os/namespace.h"

#include <fcntl.h>
#include <netdb.h>
#include <resolv.h>
#include <sched.h>
#include <sys/stat.h>

#include "os/cgroup.h"
#include "os/file.h"
#include "os/mount.h"
#include "os/process.h"

int namespace_enter_mounts(int process)
{
    AUTO(close) int original_ns_fd = negative_errno(open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC));
    AUTO(close) int target_ns_fd = negative_errno(openat(process, "ns/mnt", O_RDONLY | O_CLOEXEC));
    TRY(original_ns_fd);
    TRY(target_ns_fd);
    TRY(negative_errno(setns(target_ns_fd, CLONE_NEWNS)));
    return TAKE_FD(original_ns_fd);
}

void namespace_leave_mounts(const int *original_ns_fd)
{
    if (*original_ns_fd >= 0 && setns(*original_ns_fd, CLONE_NEWNS) < 0)
        abort();
    close_auto(original_ns_fd);
}

int namespace_copy_mount(int process, int fd)
{
    TRY(fd);
    AUTO(namespace_leave_mounts) int original_ns_fd = namespace_enter_mounts(process);
    TRY(original_ns_fd);
    return mount_copy(fd, "", MOUNT_READ_ONLY);
}

int namespace_join_network_of(pid_t pid)
{
    static const char *const FILES[] = {_PATH_HOSTS, _PATH_RESCONF};
    AUTO(close) int process = process_open_directory(pid);
    TRY(process);
    AUTO(close) int network = negative_errno(openat(process, "ns/net", O_RDONLY | O_CLOEXEC));
    TRY(network);
    struct stat target, own;
    TRY(negative_errno(fstat(network, &target)));
    if (stat("/proc/self/ns/net", &own) == 0 && own.st_ino == target.st_ino)
        return 0;

    AUTO(close) int root = negative_errno(openat(process, "root", O_PATH | O_CLOEXEC));
    TRY(root);
    AUTO(close) int working_directory = negative_errno(open(".", O_PATH | O_CLOEXEC));
    int copies[COUNT(FILES)];
    for (size_t i = 0; i < COUNT(FILES); i++) {
        AUTO(close) int file = open_in_root(root, FILES[i]);
        copies[i] = namespace_copy_mount(process, file);
    }
    TRY(negative_errno(fchdir(working_directory)));
    TRY(negative_errno(unshare(CLONE_NEWNS)));
    TRY(negative_errno(mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL)));
    for (size_t i = 0; i < COUNT(FILES); i++) {
        AUTO(close) int copy = copies[i];
        AUTO(free) char *path = realpath(FILES[i], nullptr);
        if (copy >= 0 && path)
            TRY(mount_attach(copy, AT_FDCWD, path));
    }
    return negative_errno(setns(network, CLONE_NEWNET));
}

int namespace_join_cgroup_network(const char *cgroup)
{
    AUTO(vec_free) Pids members = {};
    TRY(cgroup_members(cgroup, &members));
    VEC_EACH(pid, &members) {
        int r = namespace_join_network_of(*pid);
        if (r != -ENOENT && r != -ESRCH) /* else it has just ended */
            return r;
    }
    return 0;
}
