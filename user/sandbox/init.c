#include "sandbox/init.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "ipc/channel.h"
#include "os/file.h"
#include "os/mount.h"
#include "os/process.h"
#include "sandbox/broker_threads.h"
#include "sandbox/connect_broker.h"
#include "sandbox/copy_updates.h"
#include "sandbox/devices.h"
#include "sandbox/exec.h"
#include "sandbox/file_broker.h"
#include "sandbox/mount_watch.h"
#include "sandbox/network_namespace.h"
#include "sandbox/policy_update.h"
#include "sandbox/port_forward.h"
#include "sandbox/temporary_cleanup.h"
#include "secrets/source/file_watcher.h"
#include "staging/summary.h"

typedef struct {
    const SandboxSpec *spec;
    Identity identity;
    int control, command_channel, signal_fd;
    pid_t command;
    MountTree tree;
    PolicyUpdate policy_update;
    SecretFileWatcher secret_watcher;
    CopyUpdates copies;
    FileBroker file_broker;
    Diagnostics diagnostics;
} Init;

enum {
    POLL_INOTIFY,
    POLL_CONTROL,
    POLL_SIGNALS,
    POLL_POLICY_LOAD,
};

static int send_resource(Init *init, int fd)
{
    AUTO(close) int sent = fd;
    return message_send(init->control, (Message){.type = MESSAGE_READY}, sent);
}

static int build_sandbox(Init *init)
{
    Diagnostics *diagnostics = &init->diagnostics;
    AUTO(close) int proc = directory_open(AT_FDCWD, "/proc");
    int r = identity_keep(proc, init->identity);
    if (r >= 0)
        r = negative_errno(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
    if (r < 0)
        return diagnostics_set_error(diagnostics, r, "cannot use a user namespace: %s; " USER_NAMESPACE_HINT,
                                     strerror(-r));

    int resolver, files;
    TRY_OR(diagnostics, network_namespace_enter(init->spec, &resolver), "cannot make the session's network");
    TRY(send_resource(init, resolver));
    network_namespace_add_synthetic_addresses(init->spec);
    init->policy_update = (PolicyUpdate){.spec = init->spec,
                                         .tree = &init->tree,
                                         .control = init->control,
                                         .policy = init->spec->policy,
                                         .broker_rules = &init->file_broker.rules};
    init->tree.staged = &init->file_broker.staged;
    TRY(policy_update_prepare(&init->policy_update, diagnostics));
    TRY(devices_mount(diagnostics, &files));
    TRY(send_resource(init, files));
    return mount_tree_build(&init->tree, init->spec, &init->policy_update.paths, diagnostics);
}

/* Sets *ret_probe to the guard probe's end of its channel, or to -1. */
static int prepare_file_broker(Init *init, FilterOptions *ret_filter, int *ret_probe)
{
    const SandboxSpec *spec = init->spec;
    const MountTree *tree = &init->tree;
    FileBroker *broker = &init->file_broker;
    bool has_kernel_guard = spec->cgroup_entry >= 0;
    int probe[2] = {-1, -1};
    if (has_kernel_guard)
        TRY(channel_open(probe));
    *ret_probe = probe[1];
    *ret_filter = (FilterOptions){.allows_all_unix_sockets = spec->policy->network.all_unix_sockets,
                                  .has_nested_mounts = has_kernel_guard || spec->policy->nested_mounts,
                                  .brokers_reads = init->policy_update.brokers_reads};
    broker->resolver = (TargetResolver){
        .root = tree->root, .real_root = tree->real, .has_nested_mounts = ret_filter->has_nested_mounts};
    broker->rules.overrides = spec->overrides;
    broker->rules.copy_device = tree->scratch_device;
    broker->rules.control = init->control;
    broker->staged = (StagedMounts){.rules = &broker->rules,
                                    .directories = &spec->policy->directories,
                                    .root = tree->root,
                                    .inotify = tree->changes,

                                    .started_at = spec->policy->read_at};
    broker->private_mounts = &tree->private_mounts;
    broker->rules.guard_probe = probe[0];
    broker->are_reads_checked = has_kernel_guard || ret_filter->brokers_reads;
    if (ret_filter->has_nested_mounts)
        TRY(mount_share(tree->root));
    return file_broker_start(broker);
}

static int send_masked_file(void *context, const char *path, int fd)
{
    const Init *init = context;
    return message_send(init->control, (Message){.type = SUPERVISOR_MASKED_FILE, .text = path}, fd);
}

static int watch_masked_files(Init *init)
{
    AUTO(strings_clear) Strings paths = {};
    SecretFileWatcher *watcher = &init->secret_watcher;
    *watcher = (SecretFileWatcher){.on_change = send_masked_file,
                                   .context = init,
                                   .paths.inotify = init->tree.changes,
                                   .needs_watches = true};
    VEC_EACH(override, init->spec->overrides) {
        if (!override->masks)
            continue;
        VEC_PUSH(&watcher->files, (SecretFile){.path = override->masks, .directory = AT_FDCWD});
        strings_add_unique(&paths, override->masks);
    }
    TRY(secret_file_watcher_update(watcher, &init->diagnostics));
    if (policy_inputs_changed(&paths, init->spec->policy->read_at))
        secret_file_watcher_check(watcher, /* force= */ true);
    return 0;
}

static int start_sandbox(Init *init)
{
    Diagnostics *diagnostics = &init->diagnostics;
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    init->signal_fd = negative_errno(signalfd(-1, &signals, SFD_CLOEXEC));
    TRY_OR(diagnostics, init->signal_fd, "cannot watch for signals");

    mode_t mask = umask(0);
    struct rlimit files = process_raise_file_limit();
    TRY(build_sandbox(init));
    ExecOptions options = {.identity = init->identity, .file_limit = files};
    TRY_OR(diagnostics, prepare_file_broker(init, &options.filter, &options.guard_probe),
           "cannot start the file broker");

    init->command = process_spawn(nullptr, SPAWN_CHANNEL, &init->command_channel);
    TRY_OR(diagnostics, init->command, "cannot start a process");
    if (init->command == 0) {
        umask(mask);
        exec_main(init->spec, &init->tree, &options, init->command_channel);
    }
    close_auto(&options.guard_probe);

    /* The command stays in the caller's job. This process must not stop or die with it. */
    setsid();
    redirect_stdio_to_null(STDERR_FILENO);
    VEC_EACH(fd, init->spec->kept_fds)
        close(*fd);
    int notifications;
    TRY(message_await_result(init->command_channel, "the sandbox", diagnostics, &notifications));
    TRY_OR(diagnostics, connect_broker_init(init->spec, init->control), "cannot create a socket");
    staged_mounts_sync(&init->file_broker.staged);
    TRY_OR(diagnostics, broker_threads_start(notifications), "cannot start a thread");
    TRY_OR(diagnostics, port_forward_start(&init->spec->published), "cannot start a thread");
    temporary_cleanup_start(init->tree.private_mounts.state);
    TRY(watch_masked_files(init));
    init->copies = (CopyUpdates){.tree = &init->tree,
                                 .overrides = init->spec->overrides,
                                 .control = init->control,
                                 .watcher.inotify = init->tree.changes,
                                 .synced_at = init->spec->policy->read_at,
                                 .deadline_ms = clock_milliseconds() + FIRST_SYNC_DELAY_MS};
    return policy_update_start(&init->policy_update);
}

/* For tools that follow no variable. If the policy denies the file, it stays denied. */
static void mount_system_roots(const Init *init)
{
    const SandboxSpec *spec = init->spec;
    struct stat shown;
    if (spec->system_roots && fstatat(init->tree.root, spec->system_roots + 1, &shown, 0) == 0 &&
        shown.st_mode & S_IROTH)
        (void)mount_bind(AT_FDCWD, spec->roots, init->tree.root, spec->system_roots + 1, MOUNT_READ_ONLY);
}

static int handle_control_message(Init *init)
{
    AUTO(message_clear) ReceivedMessage message = MESSAGE_NONE;
    TRY(message_receive(init->control, 0, &message));
    if (message.body.type == SANDBOX_COPY) {
        staged_mounts_invalidate(&init->file_broker.staged, message.body.text);
        return copy_updates_apply(&init->copies, init->policy_update.policy, &message.body, message.fd);
    }
    if (message.body.type == SANDBOX_SIGNAL) {
        kill(init->command, message.body.number);
    } else if (message.body.type == MESSAGE_READY) {
        mount_system_roots(init);
        TRY(message_send(init->command_channel, message.body, -1));
    }
    return 0;
}

static int on_inotify_event(void *context, const struct inotify_event *event)
{
    Init *init = context;
    TRY(mount_watch_handle_event(&init->tree, event));
    policy_update_handle_event(&init->policy_update, event);
    secret_file_watcher_handle_event(&init->secret_watcher, event);
    copy_updates_handle_event(&init->copies, event);
    staged_mounts_handle_event(&init->file_broker.staged, event);
    return 0;
}

static int run_due_updates(Init *init, bool is_policy_loaded)
{
    PolicyUpdate *update = &init->policy_update;
    int64_t read_at = update->policy->read_at;
    if (is_policy_loaded)
        TRY(policy_update_apply(update));
    else if (!update->is_loading)
        TRY(policy_watcher_dispatch(&update->watcher));
    /* A new policy can list other files. */
    if (update->policy->read_at != read_at || clock_get_timeout(init->copies.deadline_ms) == 0)
        TRY(copy_updates_sync(&init->copies, update->policy));
    if (EXCHANGE(init->copies.needs_reload, false))
        policy_watcher_schedule(&update->watcher);
    StagedMounts *staged = &init->file_broker.staged;
    if (clock_get_timeout(staged->deadline_ms) == 0)
        staged_mounts_sync(staged);
    return EXCHANGE(staged->has_exposed_names, false) ? mount_tree_revisit(&init->tree, "/", nullptr) : 0;
}

/* Sets *ret_timeout_ms to when it has work again. As an unsigned number, -1 is the longest timeout. */
static int handle_events(Init *init, const struct pollfd *ready, unsigned *ret_timeout_ms)
{
    const PolicyUpdate *update = &init->policy_update;
    if (ready[POLL_INOTIFY].revents) {
        TRY(inotify_each(init->tree.changes, on_inotify_event, init));
        TRY(secret_file_watcher_update(&init->secret_watcher, &init->diagnostics));
        TRY(rescan_if_needed(&init->tree));
        TRY(check_resource_exhaustion(&init->diagnostics));
    }
    if (ready[POLL_CONTROL].revents)
        TRY(handle_control_message(init));
    TRY(run_due_updates(init, ready[POLL_POLICY_LOAD].revents));
    const int64_t deadlines_ms[] = {update->is_loading ? 0 : update->watcher.deadline_ms,
                                    init->copies.deadline_ms, init->file_broker.staged.deadline_ms};
    *ret_timeout_ms = UINT_MAX;
    ARRAY_EACH(deadline_ms, deadlines_ms)
        *ret_timeout_ms = (unsigned)size_min(*ret_timeout_ms, (unsigned)clock_get_timeout(*deadline_ms));
    return 0;
}

/* Returns the command's wait status. */
static int run_loop(Init *init)
{
    for (unsigned timeout_ms = 0;;) {
        struct pollfd ready[] = {
            [POLL_INOTIFY] = {.fd = init->tree.changes, .events = POLLIN},
            [POLL_CONTROL] = {.fd = init->control, .events = POLLIN},
            [POLL_SIGNALS] = {.fd = init->signal_fd, .events = POLLIN},
            [POLL_POLICY_LOAD] = {.fd = init->policy_update.load_event, .events = POLLIN}};
        TRY(negative_errno(TEMP_FAILURE_RETRY(poll(ready, COUNT(ready), (int)timeout_ms))));
        pthread_rwlock_wrlock(&init->file_broker.lock);
        int r = handle_events(init, ready, &timeout_ms);
        pthread_rwlock_unlock(&init->file_broker.lock);
        TRY(r);
        struct signalfd_siginfo unused;
        if (!ready[POLL_SIGNALS].revents || read(init->signal_fd, &unused, sizeof(unused)) < 0)
            continue;
        /* __WNOTHREAD leaves the stops of a traced caller to the broker's thread. */
        int status;
        for (pid_t child; (child = waitpid(-1, &status, WNOHANG | __WNOTHREAD)) > 0;)
            if (child == init->command)
                return status;
    }
}

void init_main(const SandboxSpec *spec, Identity identity, int control)
{
    Init init = {.spec = spec, .identity = identity, .control = control};
    int status = start_sandbox(&init);
    if (status >= 0)
        status = run_loop(&init);

    /* Remove the mount points only after the last process has ended. */
    kill(-1, SIGKILL);
    while (waitpid(-1, NULL, __WALL) > 0)
        continue;
    pthread_rwlock_wrlock(&init.file_broker.lock);
    staged_mounts_finish(&init.file_broker.staged);
    strings_clear(&init.diagnostics.warnings);
    /* The supervisor prints it, but is confined and cannot read the store. */
    AUTO(free) char *staged_summary = staging_format_summary(&spec->policy->directories);
    if (status < 0)
        message_send_result(control, status, &init.diagnostics);
    else
        message_send(control, (Message){.type = SANDBOX_EXITED, .number = status, .text = staged_summary},
                     -1);
    _exit(0);
}
