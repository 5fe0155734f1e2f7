#include "session/run.h"

#include <limits.h>
#include <sys/wait.h>

#include "cli/commands.h"
#include "policy/load.h"
#include "session/audit.h"
#include "session/join.h"
#include "session/profile_setup.h"

static int parse_descriptors(const Strings *numbers, Diagnostics *diagnostics, Descriptors *into)
{
    VEC_EACH(number, numbers) {
        char *end;
        long fd = strtol(*number, &end, 10);
        if (*end || fd <= STDERR_FILENO || fd > INT_MAX)
            return diagnostics_set_error(diagnostics, -EINVAL, "--keep-fd takes a number above 2, not \"%s\"",
                                         *number);
        VEC_PUSH(into, (int)fd);
    }
    return 0;
}

static int parse_backend(const Options *options, Diagnostics *diagnostics, Backend *ret)
{
    const char *name = options->backend;
    if (name && !streq(name, "bpf") && !streq(name, "ns"))
        return diagnostics_set_error(diagnostics, -EINVAL, "--backend is bpf or ns, not \"%s\"", name);
    *ret = BACKEND_BEST;
    if (name)
        *ret = streq(name, "bpf") ? BACKEND_BPF : BACKEND_NAMESPACES;
    if (options->audit && *ret == BACKEND_NAMESPACES)
        return diagnostics_set_error(diagnostics, -EINVAL,
                                     "--audit needs BPF, so it cannot go with --backend ns");
    return 0;
}

static int start_session(Options *options, Diagnostics *diagnostics)
{
    if (!options->script == !*options->operands)
        return diagnostics_set_error(diagnostics, -EINVAL,
                                     "run takes either a command or -c STRING; see --help");
    char shell[] = "/bin/bash", fallback_shell[] = "/bin/sh", flag[] = "-c";
    char *shell_arguments[] = {access(shell, X_OK) == 0 ? shell : fallback_shell, flag,
                               (char *)options->script, NULL};

    AUTO(vec_free) Descriptors kept_fds = {};
    TRY(parse_descriptors(&options->kept_fds, diagnostics, &kept_fds));
    RunOptions run = {
        .policy = &options->policy,
        .audit = options->audit,
        .arguments = options->script ? shell_arguments : options->operands,
        .events_path = options->events,
        .kept_fds = kept_fds,
        .published = options->published,
    };
    TRY(parse_backend(options, diagnostics, &run.backend));
    if (options->cgroup &&
        (options->audit || options->backend || options->events || options->policy.project ||
         options->policy.settings.len + options->profiles.len + options->published.len > 0))
        return diagnostics_set_error(
            diagnostics, -EINVAL,
            "with --cgroup, the policy and the events are the attached session's; only -c, "
            "--keep-fd and --user go with it");
    TRY(set_effective_user(TAKE(options->policy.user), diagnostics, &run.account));
    if (options->cgroup)
        return session_join(options->cgroup, &run, diagnostics);
    Policy *policy;
    AUTO(profile_requirements_clear) ProfileRequirements requirements = {};
    TRY(profiles_add(&options->profiles, &options->policy, diagnostics,
                     options->audit ? NULL : &requirements));
    profile_setup_create_files(&requirements);
    run.variables = requirements.variables;
    options->policy.bounds_walk = !options->audit;
    TRY(policy_load(&options->policy, diagnostics, &policy));
    return (options->audit ? session_audit : session_run)(policy, &run, diagnostics);
}

int command_run(Options *options, Diagnostics *diagnostics)
{
    int status = start_session(options, diagnostics);
    if (status < 0) {
        diagnostics_set_errno(diagnostics, status, "cannot run the command");
        return EXIT_GUARD_FAILED;
    }
    if (WIFEXITED(status))
        return WEXITSTATUS(status);

    /* A shell aborts its loop or script only if the child dies of SIGINT, not if it exits with 130. */
    if (WTERMSIG(status) == SIGINT) {
        sigset_t interrupt;
        sigemptyset(&interrupt);
        sigaddset(&interrupt, SIGINT);
        (void)signal(SIGINT, SIG_DFL);
        (void)raise(SIGINT);
        sigprocmask(SIG_UNBLOCK, &interrupt, NULL);
    }
    return 128 + WTERMSIG(status);
}
