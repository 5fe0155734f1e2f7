#include "daemon/fleet_service.h"

#include <fcntl.h>
#include <malloc.h>
#include <sched.h>

#include "daemon/event_output.h"
#include "daemon/http_server.h"
#include "daemon/metrics.h"
#include "events/log_file.h"
#include "guard/daemon_control.h"
#include "guard/shared_policy.h"
#include "loader/health.h"
#include "loader/programs.h"
#include "loader/self_test.h"
#include "os/file.h"
#include "os/process.h"

static constexpr char DEFAULT_LISTEN_ADDRESS[] = "127.0.0.1:9477";
static constexpr int RESYNC_INTERVAL_MS = 5000; /* for changes that inotify does not report */
static constexpr int LOCK_RETRY_MS = 100;
static constexpr int LIST_WATCH_RESTART_MS = 1000;
static constexpr int EXIT_FLUSH_TIMEOUT_MS = 1000;

struct Fleet {
    RuleSet rules;
    Reconciler reconciler;
    Backoff reconcile_backoff;
    ObjectCache pods, daemon_set;
    HttpServer http_server;
    LogReader log;
    Output output;
    EventSource config_changes, cgroup_changes, pod_changes, daemon_set_changes, log_changes, stdout_ready;
    bool passed_self_test;
    bool is_reconciled;     /* every workload has been matched against the rules in force */
    bool has_unused_rules;  /* the kernel can still have rules of the previous config */
    bool announced_ready;   /* to systemd */
    char *announced_reason; /* the last result of get_not_ready_reason() */
};

/* Returns nullptr when the fleet is ready. */
static const char *get_not_ready_reason(const Fleet *fleet)
{
    if (!fleet->rules.loaded)
        return fleet->rules.watcher.last_error ? fleet->rules.watcher.last_error : "starting";
    if (rule_set_selects_pods(&fleet->rules) && !fleet->pods.objects)
        return fleet->pods.last_error ? fleet->pods.last_error : "listing the node's pods";
    if (!fleet->is_reconciled && !fleet->reconciler.last_error)
        return "applying the rules";
    return fleet->reconciler.last_error;
}

static void announce_readiness(Fleet *fleet)
{
    if (fleet->announced_ready)
        return;
    const char *reason = get_not_ready_reason(fleet);
    if (!reason || !fleet->announced_reason || !streq(reason, fleet->announced_reason))
        daemon_notify_systemd(reason);
    string_replace(&fleet->announced_reason, reason);
    fleet->announced_ready = !reason;
}

static unsigned handle_request(void *context, Bytes path, Buffer *body)
{
    const Fleet *fleet = context;
    AUTO(free) char *misses = health_describe_misses();
    const char *reason = misses ? misses : get_not_ready_reason(fleet);
    if (bytes_equal_nocase(path, "/metrics")) {
        metrics_write(&fleet->rules, &fleet->reconciler, &fleet->pods, /* ready= */ !reason, body);
        output_write_metrics(&fleet->output, body);
        return 200;
    }
    if (bytes_equal_nocase(path, "/healthz")) {
        reason = nullptr;
    } else if (!bytes_equal_nocase(path, "/readyz")) {
        buffer_add_text(body, "the paths are /metrics, /healthz and /readyz\n");
        return 404;
    }
    AUTO(free) char *text = text_printable(reason ? reason : "ok");
    buffer_format(body, "%s\n", text);
    return reason ? 503 : 200;
}

/* Returns the time of the next pass. */
static int64_t run_reconciler(Fleet *fleet)
{
    int r = reconcile_cgroups(&fleet->reconciler, &fleet->rules, &fleet->pods);
    if (r < 0)
        return r == -EAGAIN ? clock_milliseconds() + LOCK_RETRY_MS
                            : backoff_schedule(&fleet->reconcile_backoff);
    fleet->reconcile_backoff = (Backoff){};
    /* Only now, so that a cgroup that moves to another rule is never unguarded. */
    if (EXCHANGE(fleet->has_unused_rules, false))
        rule_set_remove_unused(&fleet->rules);
    fleet->is_reconciled = !rule_set_selects_pods(&fleet->rules) || fleet->pods.objects;
    return clock_milliseconds() + RESYNC_INTERVAL_MS;
}

static void reconcile_fleet(void *context)
{
    Fleet *fleet = context;
    char discarded[16 * KIB]; /* every pass scans all cgroups */
    (void)!read(fleet->reconciler.inotify_fd, discarded, sizeof(discarded));
    if (fleet->rules.loaded)
        event_source_schedule(&fleet->cgroup_changes, run_reconciler(fleet));
    announce_readiness(fleet);
}

/* Receives from the list-watch process of `cache`, or starts it. Returns whether a message arrived. */
static bool update_cache(ObjectCache *cache, EventSource *source)
{
    if (!cache->path)
        return false;
    int r = cache->is_running ? object_cache_receive(cache)
                              : event_source_watch(source, object_cache_start(cache), UV_READABLE);
    if (r < 0) {
        event_source_unwatch(source);
        object_cache_stop(cache);
        event_source_schedule(source, clock_milliseconds() + LIST_WATCH_RESTART_MS);
    }
    return r != 0;
}

static void update_pods(void *context)
{
    Fleet *fleet = context;
    if (update_cache(&fleet->pods, &fleet->pod_changes))
        reconcile_fleet(fleet);
}

static void update_daemon_set(void *context)
{
    Fleet *fleet = context;
    update_cache(&fleet->daemon_set, &fleet->daemon_set_changes);
}

static int start_watching_pods(Fleet *fleet, Diagnostics *diagnostics)
{
    const char *node = getenv("NODE_NAME");
    if (fleet->pods.path || !rule_set_selects_pods(&fleet->rules))
        return 0;
    if (!node || !*node)
        return diagnostics_set_error(diagnostics, -EINVAL,
                                     "a rule selects pods, so NODE_NAME must name this node");
    fleet->pods.path = xasprintf("/api/v1/pods?fieldSelector=spec.nodeName%%3D%s", node);
    event_source_schedule(&fleet->pod_changes, clock_milliseconds());
    return 0;
}

/* Loads the programs, and tests them even if an earlier daemon left them. */
static int run_self_test(const Fleet *fleet, Diagnostics *diagnostics)
{
    AUTO(pins_close) Pins pins = PINS_CLOSED;
    /* A file system that the pod mounted itself would be unmounted with the pod, and unload the guard. */
    if (fleet->reconciler.own_pod_uid && !pins_have_file_system())
        return diagnostics_set_error(diagnostics, -ENOENT,
                                     "the node has no BPF file system on /sys/fs/bpf; mount one");
    TRY(programs_check(diagnostics));
    TRY(pins_open(/* create= */ true, diagnostics, &pins));
    TRY(programs_ensure(&pins, diagnostics));
    return self_test_run(&pins, diagnostics);
}

static int reload_config(Fleet *fleet, Diagnostics *diagnostics)
{
    RuleSet *rules = &fleet->rules;
    if (!fleet->passed_self_test)
        fleet->passed_self_test = run_self_test(fleet, diagnostics) >= 0;
    int r = fleet->passed_self_test ? rule_set_reload(rules, diagnostics) : -EIO;
    /* Without rules, the daemon could not release unselected pods from the kernel's default policy. */
    if (r >= 0 || (fleet->passed_self_test && !rules->loaded && rule_set_restore(rules) >= 0)) {
        fleet->is_reconciled = false;
        fleet->has_unused_rules = true;
        if (start_watching_pods(fleet, diagnostics) < 0 && r >= 0)
            r = -EINVAL;
    }
    (void)daemon_write_config_error(r < 0 ? diagnostics->error : nullptr);
    rule_set_finish_reload(rules, r, diagnostics);
    malloc_trim(0);
    return r;
}

static int on_reload_due(PolicyWatcher *watcher)
{
    AUTO(diagnostics_flush) Diagnostics diagnostics = {};
    Pins pins = PINS_CLOSED;
    /* The reload would block the event loop on a busy pin lock. */
    bool is_lock_busy = pins_try_open(&diagnostics, &pins) == -EAGAIN;
    pins_close(&pins);
    diagnostics_clear(&diagnostics);
    if (is_lock_busy) {
        policy_watcher_schedule(watcher);
        return 0;
    }
    reload_config(watcher->context, &diagnostics);
    reconcile_fleet(watcher->context);
    return 0;
}

static int on_inotify_event(void *watcher, const struct inotify_event *event)
{
    policy_watcher_handle_event(watcher, event);
    return 0;
}

static void dispatch_config_changes(void *context)
{
    Fleet *fleet = context;
    PolicyWatcher *watcher = &fleet->rules.watcher;
    inotify_each(watcher->paths.inotify, on_inotify_event, watcher);
    policy_watcher_dispatch(watcher);
    event_source_schedule(&fleet->config_changes, watcher->deadline_ms);
}

static void add_output(void *output, Bytes lines)
{
    output_add(output, lines);
}

static void copy_events(void *context)
{
    Fleet *fleet = context;
    log_reader_copy(&fleet->log, (BytesSink){.take = add_output, .context = &fleet->output});
    output_flush(&fleet->output);
    if (fleet->output.queue.len > 0)
        (void)event_source_watch(&fleet->stdout_ready, STDOUT_FILENO, UV_WRITABLE);
    event_source_schedule(&fleet->log_changes, clock_milliseconds() + RESYNC_INTERVAL_MS);
}

static void on_stdout_ready(void *context)
{
    Fleet *fleet = context;
    size_t queued_size = fleet->output.queue.len;
    output_flush(&fleet->output);
    /* No progress: the queue is empty, or the reader has closed its end, which also counts as ready. */
    if (fleet->output.queue.len == queued_size)
        event_source_unwatch(&fleet->stdout_ready);
}

static int watch_files(Fleet *fleet)
{
    fleet->rules.watcher.paths.inotify = negative_errno(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    TRY(event_source_watch(&fleet->config_changes, fleet->rules.watcher.paths.inotify, UV_READABLE));
    fleet->reconciler.inotify_fd = negative_errno(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    TRY(event_source_watch(&fleet->cgroup_changes, fleet->reconciler.inotify_fd, UV_READABLE));
    TRY(log_reader_open(/* from_start= */ false, &fleet->log));
    return event_source_watch(&fleet->log_changes, fleet->log.changes, UV_READABLE);
}

static void read_pod_environment(Fleet *fleet)
{
    const char *namespace = getenv("POD_NAMESPACE"), *daemon_set = getenv("DAEMONSET_NAME");
    fleet->reconciler.own_pod_uid = getenv("POD_UID");
    /* A container's own cgroup namespace would keep the self-test from joining its cgroup. */
    AUTO(close)
    int namespace_fd = fleet->reconciler.own_pod_uid ? open("/proc/1/ns/cgroup", O_RDONLY | O_CLOEXEC) : -1;
    (void)setns(namespace_fd, CLONE_NEWCGROUP);
    if (namespace && daemon_set)
        fleet->daemon_set.path =
            xasprintf("/apis/apps/v1/namespaces/%s/daemonsets?fieldSelector=metadata.name%%3D%s", namespace,
                      daemon_set);
}

int fleet_new(const char *config_path, const char *listen_address, Diagnostics *diagnostics, Fleet **ret)
{
    Fleet *fleet = *ret = NEW(Fleet);
    *fleet = (Fleet){
        .rules.path = path_make_absolute(config_path),
        .rules.watcher = {.on_change = on_reload_due, .context = fleet},
        .http_server = {.handle_request = handle_request, .context = fleet},
        .config_changes = {.callback = dispatch_config_changes, .context = fleet},
        .cgroup_changes = {.callback = reconcile_fleet, .context = fleet},
        .pod_changes = {.callback = update_pods, .context = fleet},
        .daemon_set_changes = {.callback = update_daemon_set, .context = fleet},
        .log_changes = {.callback = copy_events, .context = fleet},
        .stdout_ready = {.callback = on_stdout_ready, .context = fleet},
    };
    read_pod_environment(fleet);
    TRY(cgroup_find("/", diagnostics, &fleet->reconciler.root));
    fleet->rules.root_cgroup_id = fleet->reconciler.root.id;
    TRY_OR(diagnostics, watch_files(fleet), "cannot watch files");
    TRY(http_server_open(&fleet->http_server, listen_address ? listen_address : DEFAULT_LISTEN_ADDRESS,
                         diagnostics));
    reconciler_release_own_pod(&fleet->reconciler);

    /* Before the self-test, so that an invalid config is reported on any kernel. */
    AUTO(config_clear) FleetConfig config = {};
    int r = config_read(fleet->rules.path, fleet->rules.path, diagnostics, &config);
    if (r < 0 && !error_is_transient(r) && access(SAVED_CONFIG_PATH, F_OK) < 0)
        return -EINVAL;
    diagnostics_clear(diagnostics);
    if (reload_config(fleet, diagnostics) == -EINVAL && !fleet->rules.restored)
        return -EINVAL;
    output_open();
    diagnostics_flush(diagnostics);
    event_source_schedule(&fleet->config_changes, fleet->rules.watcher.deadline_ms);
    update_daemon_set(fleet);
    reconcile_fleet(fleet);
    return 0;
}

int fleet_finish(Fleet *fleet, Diagnostics *diagnostics)
{
    update_daemon_set(fleet);
    copy_events(fleet);
    output_drain(&fleet->output, EXIT_FLUSH_TIMEOUT_MS);
    const cJSON *objects = fleet->daemon_set.objects;
    if (!objects || (objects->child && !cJSON_IsTrue(json_get(objects->child, "deleting"))))
        return 0;
    log_warning("the DaemonSet has been deleted, so the guard is removed");
    return shared_policy_end_all(diagnostics);
}
