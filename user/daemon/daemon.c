#include "daemon/daemon.h"

#include <fcntl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/log.h"
#include "daemon/event_loop.h"
#include "daemon/fleet_service.h"
#include "daemon/session_reloader.h"
#include "daemon/session_server.h"
#include "events/fifo.h"
#include "guard/daemon_control.h"
#include "guard/event_collector.h"
#include "guard/guard.h"
#include "guard/recursion_misses.h"
#include "loader/programs.h"
#include "os/process.h"

static constexpr int SWEEP_INTERVAL_MS = 2000;
static constexpr int SWEEP_RETRY_MS = 250;
static constexpr int EVENT_BATCH_INTERVAL_MS = 5; /* batches cost far less for each event */
static constexpr int LOG_RETRY_MS = 1000;
static constexpr int IDLE_TIMEOUT_MS =
    60000; /* loading the programs is slow, so they stay for the next `run` */

typedef struct {
    bool until_idle;
    Diagnostics *diagnostics;
    int lock_fd, signal_fd, fifo_fd;
    Pins pins; /* unlocked */
    EventCollector *collector;
    SessionReloader reloader;
    Fleet *fleet; /* nullptr without a config */
    SessionServer session_server;
    int64_t last_busy_ms;
    EventSource sweeps, signals, ring, fifo, reloads, mounts, session_requests;
} Daemon;

static void close_collector(Daemon *daemon)
{
    event_source_unwatch(&daemon->ring);
    event_source_unwatch(&daemon->fifo);
    event_collector_free(TAKE(daemon->collector));
    pins_close(&daemon->pins);
}

static int open_collector(Daemon *daemon)
{
    TRY(event_collector_new(&daemon->pins, &daemon->collector));
    TRY(event_source_watch(&daemon->ring, daemon->pins.events, UV_READABLE));
    return event_source_watch(&daemon->fifo, daemon->fifo_fd, UV_READABLE);
}

/* Removes stale sessions, and follows programs that were unloaded or loaded again since the last sweep. */
static int sweep_sessions(Daemon *daemon)
{
    AUTO(pins_close) Pins pins = PINS_CLOSED;
    TRY(pins_try_open(daemon->diagnostics, &pins));
    int64_t now = clock_milliseconds();
    misses_log_new();
    if (pins.shared && guard_remove_stale(&pins) > 0)
        daemon->last_busy_ms = now;
    if (daemon->until_idle && (!pins.shared || now - daemon->last_busy_ms >= IDLE_TIMEOUT_MS)) {
        /* Under the pin lock, so that the next attach finds neither the programs nor the lock file. */
        if (pins.shared)
            pin_remove("");
        daemon_leave_cgroup();
        close(TAKE_FD(daemon->lock_fd));
        event_loop_stop(0);
        return 0;
    }
    if (pins.shared && daemon->pins.shared && pins.shared->seed == daemon->pins.shared->seed)
        return 0;

    close_collector(daemon);
    pins_unlock(&pins);
    daemon->pins = EXCHANGE(pins, PINS_CLOSED);
    int r = daemon->pins.shared ? open_collector(daemon) : 0;
    if (r >= 0)
        return 0;
    close_collector(daemon);
    return diagnostics_set_errno(daemon->diagnostics, r, "cannot read the kernel's events");
}

/* A busy pin lock, or a shortage of memory or descriptors, only postpones the sweep. */
static void on_sweep_due(void *context)
{
    Daemon *daemon = context;
    int r = sweep_sessions(daemon);
    if (error_is_transient(r))
        diagnostics_clear(daemon->diagnostics);
    else if (r < 0)
        event_loop_stop(r);
    event_source_schedule(&daemon->sweeps,
                          clock_milliseconds() + (r < 0 ? SWEEP_RETRY_MS : SWEEP_INTERVAL_MS));
}

static void on_events(void *context)
{
    Daemon *daemon = context;
    int r = event_collector_run(daemon->collector);
    event_source_pause(&daemon->ring, r < 0 ? LOG_RETRY_MS : EVENT_BATCH_INTERVAL_MS);
    if (r < 0) {
        log_error("cannot write the event log: %s", strerror(-r));
        event_source_pause(&daemon->fifo, LOG_RETRY_MS);
    }
}

static void dispatch_reloads(void *context)
{
    Daemon *daemon = context;
    /* A new session means that the programs have been loaded. */
    if (session_reloader_read_changes(&daemon->reloader) && !daemon->pins.shared)
        event_source_schedule(&daemon->sweeps, clock_milliseconds());
    event_source_schedule(&daemon->reloads, session_reloader_dispatch(&daemon->reloader));
}

static void on_mounts_changed(void *context)
{
    Daemon *daemon = context;
    session_reloader_check_mounts(&daemon->reloader);
    dispatch_reloads(daemon);
}

static void on_signal(void *context)
{
    Daemon *daemon = context;
    struct signalfd_siginfo signal = {};
    if (read(daemon->signal_fd, &signal, sizeof(signal)) > 0 &&
        (signal.ssi_signo == SIGTERM || signal.ssi_signo == SIGINT))
        event_loop_stop(0);
    int status;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG)) > 0;)
        session_reloader_handle_exit(&daemon->reloader, child, status);
    dispatch_reloads(daemon);
}

static void on_session_request(void *context)
{
    Daemon *daemon = context;
    if (session_server_serve(&daemon->session_server) < 0)
        event_source_pause(&daemon->session_requests, ACCEPT_RETRY_MS);
}

/* Not uv_signal_t: children would inherit its handlers, and a lock pipe that they close. */
static int open_signal_fd(void)
{
    static const int SIGNALS[] = {SIGTERM, SIGINT, SIGCHLD, SIGHUP, SIGTSTP, SIGPIPE};
    sigset_t signals;
    sigemptyset(&signals);
    ARRAY_EACH(number, SIGNALS)
        sigaddset(&signals, *number);
    sigprocmask(SIG_BLOCK, &signals, nullptr);
    (void)signal(SIGCHLD, SIG_DFL);
    return negative_errno(signalfd(-1, &signals, SFD_CLOEXEC));
}

/* Replaces programs that another build has pinned. After a failure they stay in force. */
static void upgrade_programs(void)
{
    AUTO(diagnostics_flush) Diagnostics diagnostics = {};
    AUTO(pins_close) Pins pins = PINS_CLOSED;
    if (pins_open(/* create= */ false, &diagnostics, &pins) >= 0 && pins.shared)
        (void)programs_ensure(&pins, &diagnostics);
}

static int start_services(Daemon *daemon, const DaemonOptions *options, Diagnostics *diagnostics)
{
    daemon->signal_fd = open_signal_fd();
    TRY_OR(diagnostics, event_source_watch(&daemon->signals, daemon->signal_fd, UV_READABLE),
           "cannot watch for signals");
    int mountinfo_fd = negative_errno(open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC));
    TRY_OR(diagnostics, event_source_watch(&daemon->mounts, mountinfo_fd, UV_PRIORITIZED),
           "cannot watch the mounts");
    daemon->lock_fd = daemon_lock(options->config != nullptr);
    if (daemon->lock_fd == -EAGAIN || daemon->lock_fd == -EACCES)
        return diagnostics_set_error(diagnostics, -EEXIST, "a daemon is running already, as process %d",
                                     daemon_find_pid());
    TRY_OR(diagnostics, daemon->lock_fd, "cannot write to " STATE_DIRECTORY);
    TRY_OR(diagnostics, daemon->fifo_fd = event_fifo_open(), "cannot make a pipe in " STATE_DIRECTORY);
    TRY_OR(diagnostics,
           event_source_watch(&daemon->reloads, session_reloader_open(&daemon->reloader), UV_READABLE),
           "cannot watch files");
    if (options->config)
        TRY(fleet_new(options->config, options->listen, diagnostics, &daemon->fleet));
    else if (!options->until_idle)
        upgrade_programs();
    /* A daemon in a pod cannot see users' files. One that exits when idle would make `run` unpredictable. */
    if (getenv("POD_UID") || options->until_idle)
        return 0;
    TRY_OR(diagnostics, session_server_open(&daemon->session_server), "cannot listen in " STATE_DIRECTORY);
    TRY_OR(diagnostics,
           event_source_watch(&daemon->session_requests, daemon->session_server.listener, UV_READABLE),
           "cannot watch for session requests");
    return 0;
}

int daemon_run(const DaemonOptions *options, Diagnostics *diagnostics)
{
    TRY_OR(diagnostics, event_loop_open(), "cannot create the event loop");
    static Daemon daemon;
    daemon = (Daemon){
        .until_idle = options->until_idle,
        .diagnostics = diagnostics,
        .pins = PINS_CLOSED,
        .last_busy_ms = clock_milliseconds(),
        .sweeps = {.callback = on_sweep_due, .context = &daemon},
        .signals = {.callback = on_signal, .context = &daemon},
        .ring = {.callback = on_events, .context = &daemon},
        .fifo = {.callback = on_events, .context = &daemon},
        .reloads = {.callback = dispatch_reloads, .context = &daemon},
        .mounts = {.callback = on_mounts_changed, .context = &daemon},
        .session_requests = {.callback = on_session_request, .context = &daemon},
    };
    TRY(start_services(&daemon, options, diagnostics));
    log_debug("daemon started, with %s", options->config ? options->config : "no config");
    on_sweep_due(&daemon);
    dispatch_reloads(&daemon);
    TRY(event_loop_run());
    int r = daemon.collector ? event_collector_run(daemon.collector) : 0;
    if (daemon.fleet)
        TRY(fleet_finish(daemon.fleet, diagnostics));
    return r;
}
