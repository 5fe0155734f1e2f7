#include "runtime/policy_lookup.h"

#include <fcntl.h>

#include "guard/daemon_control.h"
#include "guard/pod_state.h"
#include "loader/policy_map.h"
#include "os/file.h"
#include "os/process.h"

static constexpr int TIMEOUT_MS = 60000; /* the kubelet waits twice as long, and then tries again */
static constexpr useconds_t POLL_INTERVAL_US = 20000;

/* Returns 1 if the daemon has identified the pod, and 0 if not yet. */
static int read_pod_policy(const Cgroup *pod, Diagnostics *diagnostics, PolicyLookup *lookup)
{
    AUTO(pins_close) Pins pins = PINS_CLOSED;
    struct session session;
    TRY(pins_open(/* create= */ false, diagnostics, &pins));
    if (policy_map_lookup(&pins, pod->id, &session) < 0 || !(session.mode & MODE_POD_IDENTIFIED) ||
        record_load(pod->id, &lookup->pod) < 0)
        return 0;
    lookup->enforced = lookup->pod.rule && session.mode & MODE_ENFORCED;
    lookup->settings = lookup->enforced ? pod_state_settings_path(lookup->pod.rule) : nullptr;
    return 1;
}

static int await_daemon(const char *cgroup, Diagnostics *diagnostics, PolicyLookup *lookup)
{
    AUTO(cgroup_clear) Cgroup pod = {};
    TRY(cgroup_find(cgroup, diagnostics, &pod));
    for (int64_t deadline_ms = clock_milliseconds() + TIMEOUT_MS;; usleep(POLL_INTERVAL_US)) {
        int r = read_pod_policy(&pod, diagnostics, lookup);
        if (r != 0)
            return r;
        if (!daemon_has_config())
            return diagnostics_set_error(diagnostics, -ESRCH,
                                         "this pod cannot start while no daemon runs on its node");
        if (clock_milliseconds() >= deadline_ms)
            return diagnostics_set_error(
                diagnostics, -ETIMEDOUT,
                "the daemon has not identified this pod; its /readyz says why, or it has no rule for pods");
    }
}

int policy_lookup_run(const RuntimeArguments *call, const cJSON *config, Diagnostics *diagnostics,
                      PolicyLookup *ret)
{
    BundlePod pod;
    TRY(bundle_find_pod(config, diagnostics, &pod));
    AUTO(free) char *cgroup = pod.cgroup;
    *ret = (PolicyLookup){.enforced = !cgroup, .container = pod.container};
    if (cgroup)
        return pod.is_sandbox ? 0 : await_daemon(cgroup, diagnostics, ret);
    if (call->settings || entry_type(AT_FDCWD, CONTAINER_SETTINGS) != -ENOENT)
        ret->settings = path_make_absolute(call->settings ? call->settings : CONTAINER_SETTINGS);
    return 0;
}
