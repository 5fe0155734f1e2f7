#include "container/state.h"

#include "base/path.h"
#include "loader/pins.h"
#include "os/environment_list.h"
#include "os/file.h"
#include "policy/load.h"
#include "supervisor/client.h"

int container_load_policy(const char *settings, Diagnostics *diagnostics, Policy **ret)
{
    AUTO(diagnostics_clear) Diagnostics own = {};
    PolicyOptions options = {.settings = {.items = (char **)&settings, .len = settings != nullptr},
                             .guards_agent_process = true,
                             .keeps_texts = true,
                             .workload = WORKLOAD_PODS};
    int r = policy_load(&options, &own, ret);
    return r < 0 ? diagnostics_set_error(diagnostics, r, "%s", own.error ? own.error : strerror(-r)) : 0;
}

int container_save_list(const char *directory, const char *name, const Strings *list,
                        Diagnostics *diagnostics)
{
    AUTO(free) char *path = path_join(directory, name);
    TRY_OR(diagnostics, environment_save(path, list), "cannot write %s", path);
    return 0;
}

void container_stop_supervisor(const char *directory)
{
    AUTO(diagnostics_clear) Diagnostics unused = {};
    AUTO(pins_close) Pins pins = PINS_CLOSED;
    AUTO(strings_clear) Strings supervisor = {};
    AUTO(free) char *path = path_join(directory, "supervisor");
    if (environment_load(path, &supervisor) < 0 || supervisor.len != 2)
        return;
    (void)pins_open(false, &unused, &pins);
    supervisor_stop(supervisor.items[1], supervisor.items[0]);
    unlink(path);
}

void container_remove(const char *directory)
{
    container_stop_supervisor(directory);
    tree_remove(directory);
}
