#include "session/run.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "events/session_summary.h"
#include "os/environment_list.h"
#include "os/process.h"
#include "policy/dotenv_files.h"
#include "policy/home_toolchains.h"
#include "proxy/dns/resolver.h"
#include "sandbox/sandbox.h"
#include "session/cache_migration.h"
#include "session/event_relay.h"
#include "session/git_filter.h"
#include "session/home_copies.h"
#include "session/view_setup.h"
#include "supervisor/sandbox_listener.h"

/* It lasts until the process ends, just after the command. */
typedef struct {
    const Policy *policy;
    Supervisor supervisor;
    SessionSummary summary;
    int cgroup_entry; /* -1 without the kernel guard */
    EventRelay event_relay;
    char *git_attributes; /* from git_filter_plan() */
} Session;

/* Through a directory's descriptor, a command could open the host's files past every mount. */
static int check_descriptor(int fd, Diagnostics *diagnostics)
{
    struct stat status;
    TRY_OR(diagnostics, negative_errno(fstat(fd, &status)), "cannot pass on descriptor %d", fd);
    if (S_ISDIR(status.st_mode))
        return diagnostics_set_error(diagnostics, -EISDIR,
                                     "descriptor %d is a directory, which would lead out of the sandbox", fd);
    return 0;
}

static int check_descriptors(const RunOptions *options, Diagnostics *diagnostics)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        TRY(check_descriptor(fd, diagnostics));
    VEC_EACH(fd, &options->kept_fds)
        TRY(check_descriptor(*fd, diagnostics));
    return 0;
}

static int prepare_command(Session *session, const RunOptions *options, Diagnostics *diagnostics)
{
    Supervisor *supervisor = &session->supervisor;
    const Policy *policy = session->policy;
    SupervisorConfig config = {.kind = SUPERVISOR_SANDBOX, .policy = policy, .arguments = options->arguments};
    TRY(supervisor_take_secrets(supervisor, &config, diagnostics));
    if (supervisor->needs_trust) {
        supervisor->trust =
            (TrustPlan){.directory = SANDBOX_FILES, .root_fd = -1, .directories = &policy->directories};
        trust_plan(&supervisor->trust, &supervisor->environment);
    }
    environment_set(&supervisor->environment, "TMPDIR", "/tmp");
    /* In /tmp, tmux would find the socket of a concurrent session's server, which it may not reach. */
    environment_set(&supervisor->environment, "TMUX_TMPDIR", "/dev/shm");
    view_setup_set_pnpm_store(policy, &supervisor->environment);
    const char *search_path = environment_get(&supervisor->environment, "PATH");
    AUTO(free)
    char *resolved_path = search_path ? home_toolchains_resolve_search_path(policy, search_path) : nullptr;
    if (resolved_path)
        environment_set(&supervisor->environment, "PATH", resolved_path);
    environment_change(&supervisor->environment, &options->variables);
    session->git_attributes = git_filter_plan(policy, &supervisor->overrides, &supervisor->environment);
    VEC_PUSH(&supervisor->arguments, nullptr);
    VEC_PUSH(&supervisor->environment, nullptr);
    return check_resource_exhaustion(diagnostics);
}

static int add_kernel_guard(Session *session, const RunOptions *options, Diagnostics *diagnostics)
{
    RunGuard guard;
    TRY(run_guard_start(session->policy, options, &session->summary, diagnostics, &guard));
    session->cgroup_entry = guard.entry;
    TRY_OR(diagnostics, event_relay_start(&guard, &session->event_relay), "cannot start a process");
    return 0;
}

/* Drops root afterwards. */
static int choose_backend(Session *session, const RunOptions *options, Diagnostics *diagnostics)
{
    if (options->backend != BACKEND_NAMESPACES) {
        int r = add_kernel_guard(session, options, diagnostics);
        if (r < 0 && (options->backend == BACKEND_BPF || session->cgroup_entry >= 0))
            return r;
        AUTO(free) char *cause = TAKE(diagnostics->error);
        if (r < 0 && r != -ESRCH)
            diagnostics_add_warning(diagnostics, "using namespaces alone: %s", cause ? cause : strerror(-r));
    }
    TRY_OR(diagnostics, drop_privileges(options->account), "cannot give up root");
    TRY_OR(diagnostics, negative_errno(prctl(PR_SET_DUMPABLE, 0)), "cannot protect the process's memory");
    return 0;
}

/* A shell in the session becomes the terminal's foreground group, and cannot name our process group to
 * restore it. */
static void restore_foreground_group(int terminal)
{
    pid_t holder = tcgetpgrp(terminal);
    if (holder > 0 && holder != getpgrp() && kill(-holder, 0) < 0 && errno == ESRCH) {
        (void)signal(SIGTTOU, SIG_IGN);
        tcsetpgrp(terminal, getpgrp());
    }
}

int session_run(const Policy *policy, const RunOptions *options, Diagnostics *diagnostics)
{
    static Session session = {.cgroup_entry = -1};
    session.policy = policy;
    TRY(view_setup_check_project(policy, diagnostics));
    TRY(check_descriptors(options, diagnostics));
    TRY(session_summary_open(&session.summary, options->events_path, diagnostics));
    TRY(prepare_command(&session, options, diagnostics));
    sigset_t forwarded_signals, signal_mask;
    get_forwarded_signals(&forwarded_signals);
    sigprocmask(SIG_BLOCK, &forwarded_signals, &signal_mask);
    TRY(choose_backend(&session, options, diagnostics));
    int r = 0;
    bool has_state_directory = view_setup_create_directories(policy, diagnostics);
    if (has_state_directory) {
        cache_migration_run(policy, diagnostics);
        home_copies_update(policy, diagnostics);
        r = dotenv_files_remember(policy, &session.supervisor.overrides);
        if (r < 0)
            diagnostics_add_warning(diagnostics, "cannot record the project's .env files: %s", strerror(-r));
    }
    r = session.git_attributes
            ? git_filter_add_override(policy, session.git_attributes, &session.supervisor.overrides)
            : 0;
    if (r != -EACCES && r != -EROFS) /* then the session cannot commit either */
        TRY_OR(diagnostics, r, "cannot use info/attributes of %s", policy->git_directory);
    diagnostics_flush(diagnostics);

    SandboxSpec spec = {
        .policy = policy,
        .options = options->policy,
        .events_file = session.summary.path,
        .cgroup_entry = session.cgroup_entry,
        .has_state_directory = has_state_directory,
        .signal_mask = signal_mask,
        .overrides = &session.supervisor.overrides,
        .roots = SANDBOX_FILES "/" TRUST_FIRST_BUNDLE,
        .system_roots = session.supervisor.trust.system_roots,
        .arguments = session.supervisor.arguments.items,
        .environment = session.supervisor.environment.items,
        .kept_fds = &options->kept_fds,
        .resolver_address = RESOLVER_ADDRESS,
        .synthetic_netmask = SYNTHETIC_NETMASK,
    };
    VEC_EACH(port, &options->published)
        TRY(port_forward_listen(*port, diagnostics, &spec.published));
    int channel = sandbox_start(&spec, diagnostics);
    TRY(channel);
    VEC_EACH(port, &spec.published)
        close(port->listener);
    free(spec.published.items);

    AUTO(close) int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    redirect_stdio_to_null(STDOUT_FILENO);
    close_auto(&session.cgroup_entry);
    VEC_EACH(fd, &options->kept_fds)
        close(*fd);
    /* This runs in parallel with the sandbox's own start-up. */
    TRY(supervisor_start_proxy(&session.supervisor, &session.summary.sink, diagnostics));
    int status = sandbox_listener_run(&session.supervisor, channel, diagnostics);
    restore_foreground_group(terminal);
    if (session.cgroup_entry >= 0)
        event_relay_finish(&session.event_relay);
    session_summary_print(&session.summary);
    return status;
}
