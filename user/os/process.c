#include "os/process.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/log.h"
#include "os/file.h"
#include "os/state_directory.h"

#define EXIT_CANNOT_EXECUTE 126
#define EXIT_NOT_FOUND 127

struct rlimit process_raise_file_limit(void)
{
    struct rlimit before = {};
    getrlimit(RLIMIT_NOFILE, &before);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){before.rlim_max, before.rlim_max});
    return before;
}

void redirect_stdio_to_null(int last)
{
    AUTO(close) int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; fd <= last; fd++)
        dup2(null, fd);
}

static void detach_from_caller(void)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    (void)signal(SIGPIPE, SIG_IGN);
    setsid();
    umask(022);
    redirect_stdio_to_null(STDERR_FILENO);
    if (log_level < LOG_LEVEL_DEBUG)
        return;
    (void)mkdir(LOG_DIRECTORY, 0700);
    AUTO(close)
    int trace = open(DEBUG_LOG_PATH, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (trace >= 0)
        dup2(trace, STDERR_FILENO);
}

int process_await(pid_t child)
{
    int status;
    TRY(child);
    TRY(negative_errno(TEMP_FAILURE_RETRY(waitpid(child, &status, 0))));
    return status;
}

void process_configure(const char *name, SpawnFlags flags, int *fd)
{
    if (flags & SPAWN_DIE_WITH_PARENT)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (flags & SPAWN_CLOSE_FDS) {
        if (fd)
            *fd = dup2(*fd, STDERR_FILENO + 1);
        close_range(STDERR_FILENO + (fd ? 2 : 1), ~0U, 0);
    }
    if (flags & SPAWN_DETACH)
        detach_from_caller();
    if (name)
        prctl(PR_SET_NAME, name);
}

static pid_t fork_orphan(void)
{
    pid_t child = negative_errno(fork());
    if (child != 0) {
        int status = process_await(child);
        TRY(child);
        return status > 0 ? -EAGAIN : 1;
    }
    child = fork();
    if (child != 0)
        _exit(child < 0);
    return 0;
}

pid_t process_spawn(const char *name, SpawnFlags flags, int *fd)
{
    int ends[2] = {-1, -1};
    if (flags & SPAWN_CHANNEL)
        TRY(negative_errno(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends)));
    pid_t child = flags & SPAWN_ORPHAN ? fork_orphan() : negative_errno(fork());
    if (flags & SPAWN_CHANNEL && child >= 0)
        *fd = TAKE_FD(ends[child == 0]);
    ARRAY_EACH(end, ends)
        close_auto(end);
    if (child == 0)
        process_configure(name, flags, fd);
    return child;
}

int process_open_directory(pid_t pid)
{
    AUTO(free) char *path = xasprintf("/proc/%d", pid);
    return directory_open(AT_FDCWD, path);
}

int cgroup_enter(int entry)
{
    char done;
    TRY(fd_write_all(entry, bytes_from_string("0")));
    int r = negative_errno(TEMP_FAILURE_RETRY(recv(entry, &done, 1, 0)));
    return r == -ENOTSOCK || r == 1 ? 0 : -EPERM;
}

int descriptors_keep_only(const Descriptors *kept, Diagnostics *diagnostics)
{
    TRY_OR(diagnostics, negative_errno(close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC)),
           "cannot close descriptors");
    VEC_EACH(fd, kept)
        TRY_OR(diagnostics, negative_errno(fcntl(*fd, F_SETFD, 0)), "cannot keep descriptor %d", *fd);
    return 0;
}

void ensure_stdio_open(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0) /* NOLINT(android-cloexec-open) */
            abort();
}

bool program_is_on_path(const char *name)
{
    const char *path = getenv("PATH");
    for (Bytes rest = bytes_from_string(path ? path : ""); rest.len > 0;) {
        Bytes directory = bytes_split_next(&rest, ':');
        AUTO(free) char *file = xasprintf("%.*s/%s", (int)directory.len, directory.data, name);
        if (access(file, F_OK) == 0)
            return true;
    }
    return false;
}

void process_exec(char *const *arguments)
{
    const char *name = arguments[0];
    execvp(name, arguments);
    int error = errno;
    /* It also says EACCES when it merely could not search one of the directories. */
    if (!strchr(name, '/') && !program_is_on_path(name)) {
        log_error("%s: command not found", name);
        _exit(EXIT_NOT_FOUND);
    }
    log_error("cannot run %s: %s", name, strerror(error));
    _exit(error_is_absent(-error) ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
}

int64_t clock_nanoseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int64_t clock_milliseconds(void)
{
    return clock_nanoseconds(CLOCK_MONOTONIC) / 1000000 + 1;
}

int clock_get_timeout(int64_t deadline_ms)
{
    if (!deadline_ms)
        return -1;
    int64_t remaining_ms = deadline_ms - clock_milliseconds();
    return remaining_ms > 0 ? (int)remaining_ms : 0;
}
