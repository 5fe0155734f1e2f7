#include "supervisor/spawn.h"

#include <fcntl.h>
#include <sys/prctl.h>

#include "ipc/message.h"
#include "os/environment_list.h"
#include "os/file.h"
#include "supervisor/state_paths.h"

/* Stores the variables that `run --cgroup` gives to a command, and the trust files that they name. */
static int publish_variables(RedirectListener *listener, Diagnostics *diagnostics)
{
    Supervisor *supervisor = &listener->supervisor;
    AUTO(free) char *trust_path = supervisor_trust_path(listener->top_cgroup_id);
    AUTO(free) char *path = supervisor_variables_path(listener->top_cgroup_id);
    AUTO(strings_clear) Strings variables = {};
    /* A value that was left readable has no sentinel, and must not be written to a file. */
    VEC_EACH(entry, &supervisor->masks.variables)
        if (store_find_sentinel(supervisor->masks.store, bytes_from_string(*entry), &(size_t){}))
            strings_append_owned(&variables, xstrdup(*entry));
    if (supervisor->needs_trust) {
        supervisor->trust = (TrustPlan){
            .directory = trust_path, .root_fd = -1, .directories = &supervisor->masks.policy->directories};
        trust_plan(&supervisor->trust, &variables);
        (void)mkdir(TRUST_DIRECTORY, 0755);
        (void)mkdir(trust_path, 0755);
        AUTO(close) int directory = directory_open(AT_FDCWD, trust_path);
        TRY(supervisor_write_trust(supervisor, directory, diagnostics));
    }
    TRY_OR(diagnostics, environment_save(path, &variables), "cannot write %s", path);
    return 0;
}

static int start_supervisor(RedirectListener *listener, const Policy *policy, bool masks, int *channel,
                            Diagnostics *diagnostics)
{
    AUTO(strings_clear) Strings earlier = {};
    (void)supervisor_read_variables(listener->top_cgroup_id, &earlier);
    SupervisorConfig config = {.kind = SUPERVISOR_ATTACHED,
                               .policy = policy,
                               .earlier_variables = &earlier,
                               .skips_variables = !masks};
    TRY_OR(diagnostics, negative_errno(prctl(PR_SET_DUMPABLE, 0)), "cannot protect the proxy's memory");
    TRY(supervisor_take_secrets(&listener->supervisor, &config, diagnostics));
    TRY(redirect_listener_detach(listener, channel, diagnostics));
    TRY(publish_variables(listener, diagnostics));
    return redirect_listener_open(listener, diagnostics);
}

void supervisor_spawn_main(RedirectListener *listener, const Policy *policy, bool masks, int channel)
{
    Diagnostics diagnostics = {};
    int r = start_supervisor(listener, policy, masks, &channel, &diagnostics);
    if (r >= 0)
        redirect_listener_run(listener, channel, &diagnostics);
    message_send_result(channel, r, &diagnostics);
    _exit(EXIT_FAILURE);
}
