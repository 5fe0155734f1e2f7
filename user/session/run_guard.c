#include "session/run_guard.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>

#include "guard/event_collector.h"
#include "loader/programs.h"

static int guard_cgroup(RunGuard *guard, const Policy *policy, const GuardOptions *options,
                        Diagnostics *diagnostics)
{
    const char *path = guard->cgroup.path;
    TRY_OR(diagnostics, guard->lock = negative_errno(open(path, O_RDONLY | O_CLOEXEC)), "cannot lock %s",
           path);
    TRY_OR(diagnostics, negative_errno(flock(guard->lock, LOCK_EX | LOCK_NB)), "cannot lock %s", path);
    guard->entry = negative_errno(openat(guard->lock, "cgroup.procs", O_WRONLY | O_CLOEXEC));
    TRY_OR(diagnostics, guard->entry, "cannot open %s", path);
    TRY_OR(diagnostics, log_reader_open(/* from_start= */ false, &guard->log), "cannot read " LOG_DIRECTORY);
    return guard_start(&guard->cgroup, policy, options, diagnostics);
}

static int start_as_root(RunGuard *guard, const Policy *policy, const GuardOptions *options,
                         Diagnostics *diagnostics)
{
    TRY(programs_check(diagnostics));
    /* Below the caller's cgroup, whose limits and policies then still apply. */
    AUTO(free) char *parent = nullptr;
    AUTO(free) char *name = xasprintf(OWN_CGROUP_PREFIX "%s", options->name);
    TRY_OR(diagnostics, cgroup_name_of(0, &parent), "cannot find this process's cgroup");
    TRY(cgroup_make(parent, name, diagnostics, &guard->cgroup));
    int r = guard_cgroup(guard, policy, options, diagnostics);
    if (r < 0) {
        rmdir(guard->cgroup.path);
        close_auto(&guard->entry);
        run_guard_release(guard);
    }
    return r;
}

int run_guard_start(const Policy *policy, const RunOptions *options, SessionSummary *summary,
                    Diagnostics *diagnostics, RunGuard *ret)
{
    *ret = (RunGuard){.lock = -1, .entry = -1, .log = LOG_READER_CLOSED, .summary = summary};
    GuardOptions guard_options = {
        .options = options->policy,
        .name = summary->session,
        .events_file = summary->path,
        .kind = options->account.was_root ? SESSION_KIND_RUN : SESSION_KIND_USER_RUN,
        .audit = options->audit,
    };
    if (options->account.was_root) {
        TRY(account_regain_root(options->account, "the kernel guard", diagnostics));
        TRY(start_as_root(ret, policy, &guard_options, diagnostics));
    } else {
        int r = daemon_request_session(policy, &guard_options, summary, diagnostics, &ret->entry,
                                       &ret->daemon_client);
        if (r == -ESRCH)
            diagnostics_set_error(diagnostics, r,
                                  "%s needs the kernel guard, and so root or a running daemon",
                                  options->audit ? "--audit" : "--backend bpf");
        TRY(r);
    }
    return 0;
}

/* A sandbox reads the settings too, and reports bad ones itself. */
static bool drop_settings_errors(void *, Event *event)
{
    return streq(event->action, "audit") || !streq(event->kind, "settings");
}

static void relay_events(RunGuard *guard)
{
    log_relay_session(&guard->log, guard->summary->session, (EventStage){.process = drop_settings_errors},
                      guard->summary->sink);
}

void run_guard_relay(RunGuard *guard, int fd)
{
    if (guard->daemon_client) {
        daemon_client_relay(guard->daemon_client, fd);
        return;
    }
    struct pollfd ready[] = {{.fd = fd, .events = POLLIN}, {.fd = guard->log.changes, .events = POLLIN}};
    while (TEMP_FAILURE_RETRY(poll(ready, COUNT(ready), -1)) > 0 && !ready[0].revents)
        relay_events(guard);
}

void run_guard_finish(RunGuard *guard)
{
    AUTO(diagnostics_flush) Diagnostics diagnostics = {};
    if (guard->daemon_client) {
        daemon_client_finish(guard->daemon_client);
    } else {
        event_collector_now(&diagnostics);
        relay_events(guard);
        rmdir(guard->cgroup.path);
    }
    session_summary_print(guard->summary);
}

void run_guard_release(RunGuard *guard)
{
    close_auto(&guard->lock);
    log_reader_close(&guard->log);
    cgroup_clear(&guard->cgroup);
    daemon_client_free(TAKE(guard->daemon_client));
}
