#include "container/monitor.h"

#include <malloc.h>
#include <poll.h>

#include "container/state.h"
#include "guard/pod_state.h"
#include "guard/session_record.h"
#include "os/file.h"
#include "os/retry.h"
#include "supervisor/client.h"

/* It polls because each inotify instance counts against root's limit of 128, and a node can run more
 * containers. */
static constexpr int POLL_INTERVAL_MS = 1000;

static int send_masked_file(void *context, const char *path, int fd)
{
    const Monitor *monitor = context;
    AUTO(close) int channel = supervisor_connect(monitor->supervisor_name);
    return message_send(channel, (Message){.type = SUPERVISOR_MASKED_FILE, .text = path}, fd);
}

/* Sends the settings of the rule that selects the pod now, unless their status is *seen. */
static void send_changed_settings(const Monitor *monitor, struct stat *seen)
{
    AUTO(record_clear) Record pod = {};
    AUTO(policy_free) Policy *policy = nullptr;
    AUTO(diagnostics_clear) Diagnostics ignored = {}; /* the daemon and the supervisor report errors */
    if (!monitor->pod_id || record_load(monitor->pod_id, &pod) < 0 || !pod.rule)
        return;
    AUTO(free) char *path = pod_state_settings_path(pod.rule);
    struct stat status;
    if (stat(path, &status) < 0 || file_is_unchanged(seen, &status) ||
        container_load_policy(path, &ignored, &policy) < 0)
        return;
    if (!error_is_transient(supervisor_send_settings(monitor->supervisor_name, policy, &ignored)))
        *seen = status;
}

void monitor_main(Monitor *monitor)
{
    struct stat settings = {};
    monitor->masked_files.on_change = send_masked_file;
    monitor->masked_files.context = monitor;
    malloc_trim(0);
    while (poll(&(struct pollfd){.fd = monitor->container_pidfd, .events = POLLIN}, 1, POLL_INTERVAL_MS) <=
           0) {
        secret_file_watcher_check(&monitor->masked_files, /* force= */ false);
        send_changed_settings(monitor, &settings);
    }
    container_stop_supervisor(monitor->state_directory);
    _exit(EXIT_SUCCESS);
}
