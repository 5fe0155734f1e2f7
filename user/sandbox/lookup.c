#include "sandbox/lookup.h"

#include <linux/magic.h>
#include <linux/openat2.h>
#include <sched.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

#include "base/path.h"
#include "os/file.h"
#include "os/privileges.h"
#include "sandbox/proc_files.h"

static constexpr int MAX_LINK_COUNT = 40; /* the kernel's MAXSYMLINKS */
static constexpr ino_t PROC_ROOT_INODE = 1;

typedef struct {
    const Caller *caller;
    int proc, root; /* `root` is opened at its first use */
    int link_count;
} Walk;

static void walk_clear_auto(Walk *walk)
{
    close_auto(&walk->root);
}

void lookup_clear(Lookup *lookup)
{
    close_auto(&lookup->directory);
    close_auto(&lookup->file);
    free(lookup->name);
    strings_clear(&lookup->link_paths);
    *lookup = LOOKUP_EMPTY;
}

int lookup_read_path(int fd, char **ret)
{
    char path[PATH_MAX];
    ProcPath link = proc_get_fd_path(fd);
    int length = negative_errno(readlinkat(link.directory, link.name, path, sizeof(path)));
    TRY(length);
    *ret = bytes_copy((Bytes){path, (size_t)length});
    return 0;
}

static bool is_on_procfs(int fd)
{
    struct statfs status;
    return fstatfs(fd, &status) < 0 || status.f_type == PROC_SUPER_MAGIC;
}

/* openat() in a child that shares only the descriptor table, and has the caller's user namespace and
 * capabilities. `path` must not lead through a link of procfs that was unknown before the child existed. */
static int open_as_caller(const Caller *caller, int directory, const char *path, int flags)
{
    uint64_t capabilities;
    TRY(identity_get_capabilities((pid_t)caller->call.pid, &capabilities));
    AUTO(close) int result = caller_open_proc(caller, "ns/user", O_RDONLY);
    TRY(result);
    int child = negative_errno(syscall(SYS_clone, CLONE_FILES, 0, 0, 0, 0));
    TRY(child);
    if (child == 0) {
        /* EINVAL: the caller is in this user namespace. */
        if (identity_set_capabilities(UINT64_MAX) < 0 ||
            (setns(result, CLONE_NEWUSER) < 0 && errno != EINVAL) ||
            identity_set_capabilities(capabilities) < 0)
            _exit(EACCES);
        int fd = openat(directory, path, flags | O_CLOEXEC, 0);
        int error = fd < 0 || dup3(fd, result, O_CLOEXEC) < 0 ? errno : 0;
        close_auto(&fd);
        _exit(error);
    }
    int status;
    TRY(negative_errno(TEMP_FAILURE_RETRY(waitpid(child, &status, (int)__WCLONE))));
    if (status != 0)
        return WIFEXITED(status) ? -WEXITSTATUS(status) : -EIO;
    return TAKE_FD(result);
}

static int get_root(Walk *walk)
{
    if (walk->root < 0)
        walk->root = caller_open_proc(walk->caller, "root", O_PATH);
    return walk->root;
}

static int is_root(Walk *walk, int directory)
{
    struct statx root, other;
    TRY(get_root(walk));
    TRY(negative_errno(statx(walk->root, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &root)));
    TRY(negative_errno(statx(directory, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &other)));
    return root.stx_mnt_id == other.stx_mnt_id && root.stx_ino == other.stx_ino;
}

/* Takes ownership of `directory`. A negative one is returned as the error. */
static int change_directory(Lookup *lookup, int directory)
{
    TRY(directory);
    close_auto(&lookup->directory);
    lookup->directory = directory;
    return 0;
}

static int walk_path(Walk *walk, const char *path, LookupMode mode, Lookup *lookup);

/* Opens /proc/self or /proc/thread-self in the session's own /proc, on which no caller can mount. */
static int open_own_entry(const Walk *walk, const char *name)
{
    int leader = caller_get_status(walk->caller, "Tgid", 10);
    TRY(leader);
    AUTO(free)
    char *path = streq(name, "self") ? xasprintf("%d", leader)
                                     : xasprintf("%d/task/%u", leader, walk->caller->call.pid);
    return directory_open(walk->proc, path);
}

/* Replaces lookup->file, which is the symbolic link `name`, with its target. */
static int follow_link(Walk *walk, const char *name, Lookup *lookup)
{
    if (++walk->link_count > MAX_LINK_COUNT)
        return -ELOOP;
    AUTO(close) int link = TAKE_FD(lookup->file);
    if (is_on_procfs(link)) {
        struct stat parent;
        TRY(negative_errno(fstat(lookup->directory, &parent)));
        bool is_self =
            parent.st_ino == PROC_ROOT_INODE && (streq(name, "self") || streq(name, "thread-self"));
        AUTO(close)
        int probe = is_self ? -1 : open_restricted(lookup->directory, name, 0, RESOLVE_NO_MAGICLINKS);
        if (is_self || probe == -ELOOP || probe == -EACCES) {
            if (is_self)
                lookup->file = open_own_entry(walk, name);
            else if (lookup->is_own)
                lookup->file = negative_errno(openat(lookup->directory, name, O_PATH | O_CLOEXEC));
            else
                lookup->file = open_as_caller(walk->caller, lookup->directory, name, O_PATH);
            lookup->is_own = is_self;
            close(TAKE_FD(lookup->directory));
            return lookup->file;
        }
    }
    AUTO(free) char *directory_path = nullptr;
    if (lookup_read_path(lookup->directory, &directory_path) >= 0)
        strings_append_owned(&lookup->link_paths, path_join(directory_path, lookup->name));
    AUTO(free) char *target = check_alloc(calloc(PATH_MAX, 1));
    TRY(negative_errno(readlinkat(link, "", target, PATH_MAX - 1)));
    return walk_path(walk, target, LOOKUP_FOLLOW, lookup);
}

/* Sets lookup->file to the entry `name` of lookup->directory. */
static int lookup_component(Walk *walk, const char *name, bool follows, Lookup *lookup)
{
    if (streq(name, "..")) {
        int r = is_root(walk, lookup->directory);
        TRY(r);
        name = r ? "." : name;
        lookup->is_own = false;
    }
    struct stat status;
    lookup->file = negative_errno(openat(lookup->directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
    if (lookup->file < 0 || !follows)
        return 0;
    TRY(negative_errno(fstat(lookup->file, &status)));
    if (!S_ISLNK(status.st_mode))
        return 0;
    return follow_link(walk, name, lookup);
}

/* Only a process itself can search /proc/self/fd when it cannot be dumped. Returns the length of "fd/N" at
 * the start of `path`, with that descriptor in lookup->file, or 0. */
static size_t open_own_descriptor(const Walk *walk, const char *path, Lookup *lookup)
{
    const char *number = skip_prefix(path, "fd/");
    size_t length = number ? strspn(number, "0123456789") : 0;
    if (length == 0 || length > 9 || (number[length] && number[length] != '/'))
        return 0;
    int fd = caller_get_fd(walk->caller, (int)strtol(number, nullptr, 10));
    lookup->file = fd == -EBADF ? -ENOENT : fd;
    lookup->is_own = false;
    close(TAKE_FD(lookup->directory));
    return strlen("fd/") + length;
}

/* Moves *path to its last component in one system call, if no link and no ".." comes before that. */
static int skip_plain_directories(const char **path, Lookup *lookup)
{
    size_t length = strlen(*path);
    while (length > 0 && (*path)[length - 1] == '/')
        length--;
    const char *slash = memrchr(*path, '/', length);
    if (!slash || lookup->is_own || strstr(*path, ".."))
        return 0;
    AUTO(free) char *parent = bytes_copy((Bytes){*path, (size_t)(slash - *path)});
    int directory = open_restricted(lookup->directory, parent, O_DIRECTORY, RESOLVE_NO_SYMLINKS);
    if (directory == -ELOOP)
        return 0;
    *path = slash + 1;
    return change_directory(lookup, directory);
}

static int walk_path(Walk *walk, const char *path, LookupMode mode, Lookup *lookup)
{
    if (*path == '/') {
        TRY(get_root(walk));
        TRY(change_directory(lookup, negative_errno(fcntl(walk->root, F_DUPFD_CLOEXEC, 0))));
        lookup->is_own = false;
        while (*path == '/')
            path++;
        path = *path ? path : ".";
    }
    for (;;) {
        TRY(skip_plain_directories(&path, lookup));
        size_t length = strcspn(path, "/");
        const char *rest = path + length + strspn(path + length, "/");
        string_replace(&lookup->name, path);
        if (!*rest && mode == LOOKUP_PARENT)
            return 0;

        size_t own_length = 0;
        if (lookup->is_own && mode == LOOKUP_FOLLOW)
            own_length = open_own_descriptor(walk, path, lookup);
        if (own_length > 0) {
            length = own_length;
            rest = path + length + strspn(path + length, "/");
        } else {
            AUTO(free) char *name = bytes_copy((Bytes){path, length});
            TRY(lookup_component(walk, name, rest > path + length || mode == LOOKUP_FOLLOW, lookup));
        }
        struct stat status;
        if (!*rest && rest[-1] == '/' && fstat(lookup->file, &status) == 0 && !S_ISDIR(status.st_mode))
            return -ENOTDIR;
        if (!*rest)
            return 0;
        TRY(change_directory(lookup, TAKE_FD(lookup->file)));
        path = rest;
    }
}

/* The kernel keeps such a lookup below `directory`, and follows no link of procfs in it. */
static int lookup_confined(const char *path, LookupOptions options, Lookup *lookup)
{
    AUTO(close) int base = TAKE_FD(lookup->directory);
    const char *slash = strrchr(path, '/');
    lookup->name = xstrdup(slash ? slash + 1 : path);
    lookup->file =
        open_restricted(base, path, options.mode == LOOKUP_FOLLOW ? 0 : O_NOFOLLOW, options.resolve_flags);
    if (lookup->file != -ENOENT || !*lookup->name)
        return lookup->file;
    AUTO(free) char *parent = slash ? bytes_copy((Bytes){path, (size_t)(slash - path) + 1}) : xstrdup(".");
    return change_directory(lookup, open_restricted(base, parent, O_DIRECTORY, options.resolve_flags));
}

int lookup_path(const Caller *caller, int directory, const char *path, LookupOptions options, Lookup *ret)
{
    AUTO(walk_clear) Walk walk = {.caller = caller, .proc = options.proc, .root = -1};
    bool is_confined = options.resolve_flags & (RESOLVE_IN_ROOT | RESOLVE_BENEATH);
    *ret = LOOKUP_EMPTY;
    if (!*path)
        return -ENOENT;
    if (*path != '/' || is_confined)
        TRY(change_directory(ret, caller_open_directory(caller, directory)));
    if (is_confined)
        return lookup_confined(path, options, ret);
    if (options.resolve_flags & ~(uint64_t)(RESOLVE_NO_SYMLINKS | RESOLVE_NO_MAGICLINKS))
        return -ENOSYS;
    int r = walk_path(&walk, path, options.mode, ret);
    if (options.resolve_flags &&
        walk.link_count >
            (options.resolve_flags & RESOLVE_NO_SYMLINKS ? 0 : (int)ret->link_paths.len + ret->is_own))
        return -ELOOP;
    return r;
}

/* /dev/tty is the controlling terminal of the process that opens it, so this finds the caller's by name. */
static int open_terminal(const Caller *caller, int flags)
{
    AUTO(buffer_clear) Buffer status = {};
    AUTO(close) int fd = caller_open_proc(caller, "stat", O_RDONLY);
    TRY(fd);
    TRY(fd_read_all(fd, MIB, &status));
    char *field = strrchr(buffer_bytes(&status).data, ')');
    if (!field || strlen(field) < sizeof(") S"))
        return -ENXIO;
    field += strlen(") S");
    long fields[4]; /* parent, process group, session, terminal */
    ARRAY_EACH(value, fields)
        *value = strtol(field, &field, 10);
    if (fields[3] == 0)
        return -ENXIO;

    /* A session whose leader is outside the PID namespace has the terminal in which credguard runs. */
    AUTO(free)
    char *name = fields[2] == 0 ? xstrdup("/dev/console") : xasprintf("/dev/pts/%u", minor((dev_t)fields[3]));
    AUTO(close) int root = caller_open_proc(caller, "root", O_PATH);
    AUTO(close) int terminal = open_in_root(root, name);
    struct stat device;
    if (fstat(terminal, &device) < 0 || !S_ISCHR(device.st_mode) || device.st_rdev != (dev_t)fields[3])
        return -ENXIO;
    AUTO(free) char *path = fd_path(terminal);
    return negative_errno(open(path, flags, 0));
}

/* A blocking open would outlive a caller that is killed, and hold off the caller's signal handlers. */
static int open_fifo_writer(const Caller *caller, const ProcPath *link, int flags)
{
    constexpr useconds_t MAX_RETRY_MICROSECONDS = 20'000;
    constexpr int RESTART_AFTER_SIGNAL = 512; /* the kernel's ERESTARTSYS */
    for (useconds_t delay = 50;; delay = (useconds_t)size_min(2 * (size_t)delay, MAX_RETRY_MICROSECONDS)) {
        AUTO(close) int fd = negative_errno(openat(link->directory, link->name, flags | O_NONBLOCK, 0));
        if (fd != -ENXIO) {
            TRY(fd);
            TRY(negative_errno(fcntl(fd, F_SETFL, flags)));
            return TAKE_FD(fd);
        }
        if (!caller_is_waiting(caller) || caller_has_signal(caller))
            return caller_get_status(caller, "Threads", 10) == 1 ? -RESTART_AFTER_SIGNAL : -EINTR;
        usleep(delay);
    }
}

int lookup_open(const Caller *caller, const Lookup *lookup, const struct stat *status, int flags)
{
    if (S_ISLNK(status->st_mode))
        return -ELOOP;
    flags = (flags & ~O_NOFOLLOW) | O_NOCTTY | O_CLOEXEC;
    if (S_ISCHR(status->st_mode) && status->st_rdev == makedev(5, 0))
        return open_terminal(caller, flags);
    ProcPath link = proc_get_fd_path(lookup->file);
    if (S_ISFIFO(status->st_mode) && (flags & (O_ACCMODE | O_NONBLOCK)) == O_WRONLY)
        return open_fifo_writer(caller, &link, flags);
    if (major(status->st_dev) == 0 && is_on_procfs(lookup->file) &&
        !(lookup->is_own && (flags & O_ACCMODE) == O_RDONLY)) {
        AUTO(free) char *path = fd_path(lookup->file);
        return open_as_caller(caller, AT_FDCWD, path, flags);
    }
    return negative_errno(openat(link.directory, link.name, flags, 0));
}
