#include "guard/daemon_control.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "base/log.h"
#include "guard/session_record.h"
#include "loader/programs.h"
#include "os/cgroup.h"
#include "os/file.h"
#include "os/process.h"

/* The daemon locks it. It holds the name of the build, or nothing if the daemon has a config. */
#define LOCK_FILE state_get_path(STATE_DIRECTORY "/daemon")
#define CONFIG_ERROR_FILE state_get_path(STATE_DIRECTORY "/config-error")
#define OWN_CGROUP OWN_CGROUP_PREFIX "daemon"

void daemon_leave_cgroup(void)
{
    AUTO(diagnostics_clear) Diagnostics unused = {};
    AUTO(cgroup_clear) Cgroup root_cgroup = {};
    AUTO(cgroup_clear) Cgroup own_cgroup = {};
    AUTO(free) char *name = NULL;
    if (cgroup_name_of(0, &name) >= 0 && streq(name, "/" OWN_CGROUP) &&
        cgroup_find("/", &unused, &root_cgroup) >= 0 && cgroup_find(name, &unused, &own_cgroup) >= 0 &&
        cgroup_join(&root_cgroup) >= 0)
        cgroup_destroy(own_cgroup.path); /* a reload process in it can still be waiting for the pin lock */
}

pid_t daemon_find_pid(void)
{
    struct flock lock = {.l_type = F_WRLCK};
    AUTO(close) int fd = open(LOCK_FILE, O_RDONLY | O_CLOEXEC);
    return fcntl(fd, F_GETLK, &lock) < 0 || lock.l_type == F_UNLCK ? -ESRCH : lock.l_pid;
}

bool daemon_has_config(void)
{
    struct stat status;
    return daemon_find_pid() >= 0 && stat(LOCK_FILE, &status) == 0 && status.st_size == 0;
}

int daemon_write_config_error(const char *message)
{
    if (message)
        return file_replace(CONFIG_ERROR_FILE, 0600, bytes_from_string(message));
    int r = negative_errno(unlink(CONFIG_ERROR_FILE));
    return r == -ENOENT ? 0 : r;
}

char *daemon_read_config_error(void)
{
    AUTO(buffer_clear) Buffer message = {};
    if (!daemon_has_config() || file_read(CONFIG_ERROR_FILE, MIB, &message) < 0)
        return nullptr;
    return buffer_take(&message);
}

/* Stops a daemon that has no config and is not of `build`. Returns whether a daemon is still running. */
static bool stop_other_build(const char *build)
{
    pid_t pid = daemon_find_pid();
    AUTO(buffer_clear) Buffer running_build = {};
    if (pid <= 0 || file_read(LOCK_FILE, KIB, &running_build) < 0 || running_build.len == 0 ||
        streq(running_build.data, build))
        return pid >= 0;
    /* Use SIGKILL: the daemon may be blocked on the pin lock, which the caller holds. */
    AUTO(close) int process = pidfd_open(pid, 0);
    return pidfd_send_signal(process, SIGKILL, NULL, 0) < 0 ||
           poll(&(struct pollfd){.fd = process, .events = POLLIN}, 1, 5000) <= 0;
}

int daemon_lock(bool has_config)
{
    if (has_config)
        stop_other_build("");
    record_make_directory();
    AUTO(close) int fd = negative_errno(open(LOCK_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    TRY(fd);
    TRY(negative_errno(fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK})));
    AUTO(free) char *build = programs_build();
    TRY(negative_errno(ftruncate(fd, 0)));
    TRY(fd_write_all(fd, bytes_from_string(has_config ? "" : build)));
    return TAKE_FD(fd);
}

/* In its own cgroup, the daemon is neither killed nor guarded together with the caller's. */
static int spawn_daemon(const Cgroup *cgroup)
{
    TRY(cgroup_join(cgroup));
    TRY(negative_errno(setresuid(0, 0, 0)));
    TRY(negative_errno(setresgid(0, 0, 0)));
    TRY(negative_errno(chdir("/")));
    process_configure(nullptr, SPAWN_DETACH | SPAWN_CLOSE_FDS, nullptr);
    AUTO(free) char *self = realpath("/proc/self/exe", NULL);
    pid_t child = self ? process_spawn(nullptr, SPAWN_PLAIN, nullptr) : -ENOENT;
    char debug_variable[] = LOG_VARIABLE "=debug";
    if (child == 0)
        execle(self, "credguard", "daemon", "--until-idle", NULL,
               (char *[]){log_level == LOG_LEVEL_DEBUG ? debug_variable : NULL, NULL});
    return child < 0 ? child : 0;
}

int daemon_ensure_running(Diagnostics *diagnostics)
{
    AUTO(free) char *build = programs_build();
    if (stop_other_build(build))
        return 0;
    AUTO(cgroup_clear) Cgroup cgroup = {};
    TRY(cgroup_make("/", OWN_CGROUP, diagnostics, &cgroup));
    pid_t child = process_spawn(nullptr, SPAWN_PLAIN, nullptr);
    if (child == 0)
        _exit(-spawn_daemon(&cgroup));
    int status = process_await(child);
    TRY_OR(diagnostics, status < 0 ? status : -WEXITSTATUS(status), "cannot start the daemon");
    return 0;
}

void daemon_notify_systemd(const char *not_ready_reason)
{
    AUTO(free) char *status = text_printable(not_ready_reason ? not_ready_reason : "");
    AUTO(free) char *message = xasprintf("%sSTATUS=%s", not_ready_reason ? "" : "READY=1\n", status);
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = path ? strlen(path) : 0;
    if (length == 0 || length > sizeof(address.sun_path))
        return;
    memcpy(address.sun_path, path, length);
    if (*path == '@')
        address.sun_path[0] = '\0';
    AUTO(close) int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    (void)sendto(fd, message, strlen(message), MSG_DONTWAIT, (struct sockaddr *)&address,
                 (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length));
}
