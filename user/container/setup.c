#include "container/setup.h"

#include <fcntl.h>
#include <sys/pidfd.h>

#include "base/path.h"
#include "container/file_masks.h"
#include "container/monitor.h"
#include "container/state.h"
#include "guard/guard.h"
#include "loader/policy_map.h"
#include "os/file.h"
#include "os/process.h"
#include "supervisor/state_paths.h"

/* Redirects the container's connections to its supervisor, and lets both use the network. */
static int redirect_connections(ContainerSetup *setup, Diagnostics *diagnostics)
{
    RedirectListener *listener = &setup->listener;
    AUTO(pins_close) Pins pins = PINS_CLOSED;
    AUTO(cgroup_clear) Cgroup supervisor_cgroup = {};
    char *name = xasprintf("proxy-container-%08x%08x", arc4random(), arc4random());
    listener->name = name;
    listener->cgroup = setup->cgroup.path;
    listener->top_cgroup_id = setup->pod_id ? setup->pod_id : setup->cgroup.id;
    listener->user = "nobody";
    listener->serves = true;
    AUTO(free) char *path = supervisor_cgroup_path(listener->cgroup, name);
    TRY(container_save_list(setup->state_directory, "supervisor",
                            &(Strings){.items = (char *[]){name, setup->cgroup.path}, .len = 2},
                            diagnostics));
    TRY(redirect_listener_prepare(listener, diagnostics));
    TRY(cgroup_find(path, diagnostics, &supervisor_cgroup));
    TRY(pins_open(false, diagnostics, &pins));
    TRY(redirect_attach(listener->redirect, &setup->cgroup, name, diagnostics));
    if (!setup->pod_id)
        return 0;
    TRY_OR(diagnostics, policy_map_bind_shared(&pins, setup->cgroup.id, 0, MODE_PROXIED),
           "cannot mark the container");
    TRY_OR(diagnostics, policy_map_bind_shared(&pins, supervisor_cgroup.id, 0, MODE_PROXIED),
           "cannot mark the proxy");
    return 0;
}

int container_guard(ContainerSetup *setup, Diagnostics *diagnostics)
{
    Masks *masks = &setup->listener.supervisor.masks;
    AUTO(close) int process = process_open_directory(setup->pid);
    Monitor monitor = {.state_directory = setup->state_directory,
                       .container_pidfd = negative_errno(pidfd_open(setup->pid, 0)),
                       .pod_id = setup->pod_id};
    TRY_OR(diagnostics, monitor.container_pidfd, "the container has ended");
    GuardOptions options = {.options = &(PolicyOptions){},
                            .name = setup->listener.origin.session,
                            .kind = SESSION_KIND_CONTAINER};
    if (!setup->pod_id)
        TRY(guard_start(&setup->cgroup, masks->policy, &options, diagnostics));
    TRY(file_masks_mount(masks, process, setup->home, setup->state_directory, diagnostics,
                         &monitor.masked_files));
    if (masks->keeps_proxy_variables)
        return 0;
    TRY(redirect_connections(setup, diagnostics));
    monitor.supervisor_name = setup->listener.name;
    pid_t child = process_spawn(OWN_CGROUP_PREFIX "files", SPAWN_ORPHAN | SPAWN_DETACH, nullptr);
    if (child == 0) {
        close(setup->channel);
        monitor_main(&monitor);
    }
    TRY_OR(diagnostics, child, "cannot start a process");
    return 1;
}

int container_start_supervisor(ContainerSetup *setup, Diagnostics *diagnostics)
{
    Supervisor *supervisor = &setup->listener.supervisor;
    TRY(redirect_listener_detach(&setup->listener, &setup->channel, diagnostics));
    AUTO(free) char *trust_path = path_join(setup->state_directory, "trust");
    AUTO(close) int trust_directory = directory_open(AT_FDCWD, trust_path);
    AUTO(close) int process = process_open_directory(setup->pid);
    AUTO(close)
    int root = supervisor->trust.root_fd = negative_errno(openat(process, "root", O_PATH | O_CLOEXEC));
    TRY_OR(diagnostics, root, "cannot open the container's root");
    TRY(supervisor_write_trust(supervisor, trust_directory, diagnostics));
    return redirect_listener_open(&setup->listener, diagnostics);
}
