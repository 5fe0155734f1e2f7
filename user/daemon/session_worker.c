#include "daemon/session_worker.h"

#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/fsuid.h>
#include <sys/pidfd.h>

#include "events/log_file.h"
#include "guard/daemon_protocol.h"
#include "guard/event_collector.h"
#include "guard/guard.h"
#include "ipc/channel.h"
#include "os/file.h"

/* Limits the processor time that one request can make root spend. */
static constexpr unsigned REQUEST_TIMEOUT_SECONDS = 60;
static constexpr size_t MAX_RULES_BYTES = 8 * MIB;
static constexpr int RELAY_INTERVAL_MS = 200;

typedef struct {
    int channel;
    int entry; /* the worker's end of the socket for cgroup_enter(), until that is used */
    struct ucred peer;
    char *name, *parent_cgroup;
    Cgroup cgroup;
    int directory; /* of `cgroup`, locked */
    bool audit, is_guarded;
    LogReader log;
} SessionWorker;

/* The inode probe accesses files with the user's own credentials. */
static int set_peer_groups(const SessionWorker *worker)
{
    static gid_t groups[NGROUPS_MAX];
    socklen_t size = sizeof(groups);
    TRY(negative_errno(getsockopt(worker->channel, SOL_SOCKET, SO_PEERGROUPS, groups, &size)));
    setfsgid(worker->peer.gid);
    return negative_errno(setgroups(size / sizeof(gid_t), groups));
}

/* Creates the session's cgroup below the peer's, whose limits and policies then still apply. */
static int make_cgroup(SessionWorker *worker, Diagnostics *diagnostics)
{
    AUTO(cgroup_clear) Cgroup root_cgroup = {};
    AUTO(free) char *namespace_path = xasprintf("/proc/%d/ns/mnt", worker->peer.pid);
    AUTO(free) char *name = xasprintf(OWN_CGROUP_PREFIX "%s", worker->name);
    struct stat peer_status, status;
    if (stat(namespace_path, &peer_status) < 0 || stat("/proc/self/ns/mnt", &status) < 0 ||
        peer_status.st_ino != status.st_ino)
        return diagnostics_set_error(diagnostics, -EXDEV,
                                     "the daemon does not see the mounts that this process does");
    TRY_OR(diagnostics, set_peer_groups(worker), "the daemon cannot find your groups");
    TRY_OR(diagnostics, cgroup_name_of(worker->peer.pid, &worker->parent_cgroup),
           "the daemon cannot find your cgroup");
    TRY(cgroup_find("/", diagnostics, &root_cgroup));
    (void)cgroup_join(&root_cgroup); /* to survive a stop of the daemon's systemd unit */
    TRY(cgroup_make(worker->parent_cgroup, name, diagnostics, &worker->cgroup));

    /* A user who owns the parent could have replaced it, and would then control its membership. */
    worker->directory = open(worker->cgroup.path, O_RDONLY | O_CLOEXEC);
    if (fstat(worker->directory, &status) < 0 || status.st_uid != 0 || status.st_ino != worker->cgroup.id)
        return diagnostics_set_error(diagnostics, -EEXIST, "the session's cgroup has been replaced");
    (void)flock(worker->directory, LOCK_EX | LOCK_NB);
    TRY_OR(diagnostics, log_reader_open(false, &worker->log), "cannot read " LOG_DIRECTORY);
    close(TAKE_FD(worker->log.changes)); /* root's inotify instances are limited */
    return 0;
}

static int apply_rules(SessionWorker *worker, int rules_fd, Diagnostics *diagnostics)
{
    AUTO(buffer_clear) Buffer text = {};
    AUTO(guard_rules_clear) GuardRules rules = {};
    reset_resource_exhaustion();
    TRY_OR(diagnostics, fd_read_all(rules_fd, MAX_RULES_BYTES, &text), "the daemon cannot read the rules");
    TRY(rule_codec_read(buffer_bytes(&text), diagnostics, &rules));
    bool audit = rules.flags & SESSION_AUDIT;
    if (worker->is_guarded && audit != worker->audit)
        return diagnostics_set_error(diagnostics, -EINVAL, "a session keeps its mode");
    worker->audit = audit;
    if (!worker->is_guarded)
        TRY(make_cgroup(worker, diagnostics));
    return guard_start_for_user(&worker->cgroup, worker->name, &rules, worker->peer.uid, diagnostics);
}

static int open_entry(SessionWorker *worker)
{
    int ends[2];
    TRY(channel_open(ends));
    worker->entry = ends[0];
    setsockopt(worker->entry, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
    return ends[1];
}

/* Returns false if the session has ended, or has not started. */
static bool handle_request(SessionWorker *worker)
{
    AUTO(diagnostics_clear) Diagnostics diagnostics = {};
    AUTO(message_clear) ReceivedMessage request = MESSAGE_NONE;
    alarm(REQUEST_TIMEOUT_SECONDS);
    bool has_rules =
        message_receive(worker->channel, 0, &request) >= 0 && request.body.type == DAEMON_MESSAGE_RULES;
    int r = has_rules ? apply_rules(worker, request.fd, &diagnostics) : 0;
    alarm(0);
    if (!has_rules)
        return false;
    if (r < 0) {
        const char *cause = diagnostics.error ? diagnostics.error : strerror(-r);
        message_send(worker->channel, (Message){.type = DAEMON_MESSAGE_REFUSED, .text = cause}, -1);
        return worker->is_guarded;
    }
    AUTO(close) int entry = EXCHANGE(worker->is_guarded, true) ? -1 : open_entry(worker);
    message_send(worker->channel, (Message){.type = DAEMON_MESSAGE_GRANTED, .text = worker->name}, entry);
    return true;
}

/* A user's rules must never apply to a set-user-ID program, and no process may leave another cgroup this way.
 */
static bool may_enter(const SessionWorker *worker, pid_t pid)
{
    uid_t uid = worker->peer.uid;
    AUTO(free) char *path = xasprintf("/proc/%d/status", pid);
    AUTO(free) char *expected_uids = xasprintf("\nUid:\t%u\t%u\t%u\t%u\n", uid, uid, uid, uid);
    AUTO(free) char *cgroup = NULL;
    AUTO(buffer_clear) Buffer status = {};
    return file_read(path, MIB, &status) >= 0 && status.data && strstr(status.data, expected_uids) &&
           strstr(status.data, "\nThreads:\t1\n") &&
           (worker->audit || strstr(status.data, "\nNoNewPrivs:\t1\n")) &&
           cgroup_name_of(pid, &cgroup) >= 0 && worker->parent_cgroup && streq(cgroup, worker->parent_cgroup);
}

static void end_guard(const SessionWorker *worker)
{
    AUTO(diagnostics_clear) Diagnostics unused = {};
    AUTO(pins_close) Pins pins = PINS_CLOSED;
    if (pins_open(false, &unused, &pins) >= 0)
        guard_end(&pins, worker->cgroup.id);
}

static void admit_command(SessionWorker *worker)
{
    AUTO(close) int entry = TAKE_FD(worker->entry);
    pid_t pid = channel_receive_sender(entry);
    AUTO(close) int process = pid > 0 ? pidfd_open(pid, 0) : -1;
    AUTO(free) char *pid_text = xasprintf("%d", pid);
    if (process < 0 || !may_enter(worker, pid) ||
        file_write_string(worker->directory, "cgroup.procs", pid_text) < 0)
        return;
    if (pidfd_send_signal(process, 0, NULL, 0) == 0) {
        (void)send(entry, "1", 1, MSG_NOSIGNAL);
        return;
    }
    end_guard(worker); /* it has exited, so its ID may have named another process */
    _exit(EXIT_FAILURE);
}

static bool is_of_peer(void *context, Event *event)
{
    const SessionWorker *worker = context;
    return !event->pid || event->uid == worker->peer.uid;
}

static void send_event(void *context, const Event *event)
{
    const SessionWorker *worker = context;
    AUTO(buffer_clear) Buffer line = {};
    event_write(event, &line);
    message_send(worker->channel, (Message){.type = DAEMON_MESSAGE_EVENT, .text = line.data}, -1);
}

static void relay_events(SessionWorker *worker)
{
    log_relay_session(&worker->log, worker->name, (EventStage){.process = is_of_peer, .context = worker},
                      (EventSink){.report = send_event, .context = worker});
}

static void serve_session(SessionWorker *worker)
{
    for (;; relay_events(worker)) {
        struct pollfd ready[] = {{.fd = worker->channel, .events = POLLIN},
                                 {.fd = worker->entry, .events = POLLIN}};
        if (TEMP_FAILURE_RETRY(poll(ready, COUNT(ready), RELAY_INTERVAL_MS)) < 0 ||
            (ready[0].revents && !handle_request(worker)))
            break;
        if (ready[1].revents)
            admit_command(worker);
    }
    event_collector_now(&(Diagnostics){});
    relay_events(worker);
}

void session_worker_main(int channel, struct ucred peer)
{
    log_debug("serving an unprivileged session");
    SessionWorker worker = {.channel = channel, .entry = -1, .peer = peer, .log = LOG_READER_CLOSED};
    worker.name = xasprintf("run-%08x%08x", arc4random(), arc4random());
    if (handle_request(&worker))
        serve_session(&worker);
    close(worker.channel);
    /* Processes that an audited command leaves running still count against the user's quota. */
    for (useconds_t delay_us = 1000; worker.cgroup.path && rmdir(worker.cgroup.path) < 0 && errno == EBUSY;
         delay_us = (useconds_t)size_min((size_t)delay_us * 2, 999999))
        usleep(delay_us);
    if (worker.is_guarded)
        end_guard(&worker);
    _exit(EXIT_SUCCESS);
}
