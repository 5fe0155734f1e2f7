#include "session/audit.h"

#include <sys/signalfd.h>
#include <sys/wait.h>

#include "masking/unlisted_variables.h"
#include "policy/settings/preset.h"
#include "session/run_guard.h"
#include "supervisor/sandbox_listener.h"

static void report_variables(const Policy *policy, const RunGuard *guard)
{
    AUTO(store_free) SecretStore *store = store_new();
    const Masks masks = {.policy = policy, .store = store};
    for (char **entry = environ; *entry; entry++) {
        Bytes value = bytes_from_string(*entry), name = bytes_split_next(&value, '=');
        AUTO(free) char *name_text = bytes_copy(name);
        AUTO(buffer_clear) Buffer unused = {.sensitive = true};
        const Credential *rule = credentials_find_variable(&policy->credentials, name);
        const Credential detected = {.name = name_text, .source = PRESET_SOURCE};
        VariableOutcome outcome = unlisted_variable_filter(&masks, name, value, &unused);
        if (!rule && outcome.is_enforced && outcome.detection != DETECTED_NOTHING)
            rule = &detected;
        if (!rule || value.len == 0)
            continue;
        AUTO(free) char *source = source_text(rule->source);
        Event event = {.action = "audit",
                       .kind = "env",
                       .target = rule->name,
                       .rule = rule->masked ? "mask" : "deny",
                       .source = source,
                       .session = guard->summary->session};
        if (guard->daemon_client) /* only root can write the log */
            event_report(&guard->summary->sink, event);
        else
            log_event(&event);
    }
}

[[noreturn]] static void exec_command(const RunGuard *guard, const RunOptions *options, const sigset_t *mask)
{
    int r = cgroup_enter(guard->entry);
    if (r >= 0)
        r = drop_privileges(options->account);
    if (r < 0) {
        log_error("cannot enter the session: %s", strerror(-r));
        _exit(EXIT_GUARD_FAILED);
    }
    sigprocmask(SIG_SETMASK, mask, NULL);
    process_exec(options->arguments);
}

static int wait_for_command(pid_t command, RunGuard *guard, int signals)
{
    for (;;) {
        struct signalfd_siginfo signal;
        int status;
        run_guard_relay(guard, signals);
        TRY(negative_errno(read(signals, &signal, sizeof(signal))));
        if (signal.ssi_signo != SIGCHLD && is_signal_forwarded(&signal))
            kill(command, (int)signal.ssi_signo);
        if (waitpid(command, &status, WNOHANG) == command)
            return status;
    }
}

int session_audit(const Policy *policy, const RunOptions *options, Diagnostics *diagnostics)
{
    static SessionSummary summary;
    static RunGuard guard;
    TRY(session_summary_open(&summary, options->events_path, diagnostics));
    TRY(run_guard_start(policy, options, &summary, diagnostics, &guard));
    diagnostics_flush(diagnostics);
    report_variables(policy, &guard);

    sigset_t signals, original_mask;
    get_forwarded_signals(&signals);
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, &original_mask);
    AUTO(close) int fd = negative_errno(signalfd(-1, &signals, SFD_CLOEXEC));
    pid_t command = fd < 0 ? fd : process_spawn(nullptr, SPAWN_PLAIN, nullptr);
    if (command == 0)
        exec_command(&guard, options, &original_mask);
    redirect_stdio_to_null(STDOUT_FILENO);
    int status = command < 0 ? command : wait_for_command(command, &guard, fd);
    run_guard_finish(&guard);
    return status;
}
