#include "session/attach.h"

#include "cli/commands.h"
#include "guard/daemon_control.h"
#include "guard/shared_policy.h"
#include "policy/load.h"

/* Returns an exit status. */
static int find_cgroup(const Options *options, Diagnostics *diagnostics, Cgroup *ret)
{
    if (!options->cgroup)
        diagnostics_set_error(diagnostics, -EINVAL, "name the cgroup with --cgroup PATH");
    if (!options->cgroup || cgroup_find(options->cgroup, diagnostics, ret) < 0)
        return EXIT_BAD_INPUT;
    if (geteuid() == 0)
        return EXIT_SUCCESS;
    diagnostics_set_error(diagnostics, -EPERM, "guarding a cgroup needs root; `credguard run` does not");
    return EXIT_FAILURE;
}

int command_attach(Options *options, Diagnostics *diagnostics)
{
    AUTO(cgroup_clear) Cgroup cgroup = {};
    AUTO(policy_free) Policy *policy = NULL;
    int status = find_cgroup(options, diagnostics, &cgroup);
    if (status != EXIT_SUCCESS)
        return status;
    AUTO(free) char *member_user = nullptr;
    PolicyOptions policy_options = options->policy;
    policy_options.guards_agent_process = true;
    if (!policy_options.user) {
        if (session_find_user(&cgroup, diagnostics, &member_user) < 0)
            return EXIT_BAD_INPUT;
        policy_options.user = member_user;
    }
    if (policy_load(&policy_options, diagnostics, &policy) < 0)
        return EXIT_BAD_INPUT;
    AttachOptions attach_options = {
        .policy = &policy_options, .audit = options->audit, .keep_env = options->keep_env};
    return session_attach(&cgroup, policy, &attach_options, diagnostics) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int detach_fleet(Diagnostics *diagnostics)
{
    if (geteuid() != 0)
        return diagnostics_set_error(diagnostics, -EPERM, "detach needs root");
    if (daemon_has_config())
        return diagnostics_set_error(diagnostics, -EBUSY, "stop the daemon first, or give it the config []");
    return shared_policy_end_all(diagnostics);
}

int command_detach(Options *options, Diagnostics *diagnostics)
{
    if (options->fleet && !options->cgroup)
        return detach_fleet(diagnostics) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    AUTO(cgroup_clear) Cgroup cgroup = {};
    int status = find_cgroup(options, diagnostics, &cgroup);
    if (status != EXIT_SUCCESS)
        return status;
    return session_detach(&cgroup, diagnostics) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
