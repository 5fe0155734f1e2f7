#include "sandbox/devices.h"

#include <limits.h>

#include "os/file.h"
#include "os/mount.h"

static int populate_dev(int host, int dev)
{
    static const char *const DEVICES[] = {"null", "zero", "full", "random", "urandom", "tty"};
    static const char *const LINKS[][2] = {
        {"fd", "/proc/self/fd"},       {"stdin", "/proc/self/fd/0"}, {"stdout", "/proc/self/fd/1"},
        {"stderr", "/proc/self/fd/2"}, {"ptmx", "pts/ptmx"},
    };
    ARRAY_EACH(name, DEVICES) {
        TRY(file_create(dev, *name, 0, bytes_from_string("")));
        TRY(mount_bind(host, *name, dev, *name, 0));
    }
    ARRAY_EACH(link, LINKS)
        TRY(negative_errno(symlinkat((*link)[1], dev, (*link)[0])));

    TRY(negative_errno(mkdirat(dev, "credguard", 0755)));
    TRY(negative_errno(mkdirat(dev, "shm", 0755)));
    TRY(negative_errno(mkdirat(dev, "pts", 0755)));
    AUTO(close) int shared_memory = mount_temporary(dev, "shm");
    TRY(shared_memory);
    AUTO(close)
    int terminals = mount_new("devpts", (const char *[]){"ptmxmode", "0666", "mode", "0620", NULL},
                              MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);
    return mount_attach(terminals, dev, "pts");
}

/* Returns a detached mount of the caller's terminal, the only one of the host's that the session gets. */
static int copy_terminal(void)
{
    char path[PATH_MAX];
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (ttyname_r(fd, path, sizeof(path)) == 0)
            return mount_copy(AT_FDCWD, path, 0);
    return -ENOTTY;
}

/* Returns a descriptor of SANDBOX_FILES. */
static int mount_dev(void)
{
    AUTO(close) int host = directory_open(AT_FDCWD, "/dev");
    TRY(host);
    AUTO(close) int terminal = copy_terminal();
    AUTO(close) int dev = mount_new("tmpfs", (const char *[]){"mode", "0755", NULL}, MOUNT_WRITABLE);
    TRY(mount_attach(dev, AT_FDCWD, "/dev"));
    TRY(populate_dev(host, dev));
    if (terminal >= 0) { /* under a name that ttyname() finds */
        TRY(file_create(dev, "console", 0, bytes_from_string("")));
        TRY(mount_attach(terminal, dev, "console"));
    }
    return directory_open(dev, "credguard");
}

int devices_mount(Diagnostics *diagnostics, int *ret_files)
{
    AUTO(close) int proc = mount_new("proc", NULL, MOUNT_WRITABLE | MOUNT_ATTR_NOEXEC);
    TRY_OR(diagnostics, mount_attach(proc, AT_FDCWD, "/proc"),
           "cannot mount /proc (a container must not mask parts of its own)");
    *ret_files = mount_dev();
    TRY_OR(diagnostics, *ret_files, "cannot make /dev");
    return 0;
}
