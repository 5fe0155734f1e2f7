#include "guard/guard.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>

#include "events/log_file.h"
#include "guard/daemon_control.h"
#include "guard/event_collector.h"
#include "guard/pod_state.h"
#include "loader/policy_map.h"
#include "loader/programs.h"
#include "os/file.h"
#include "policy/reload.h"
#include "supervisor/client.h"

int guard_check_rule(const Policy *policy, const char *name, bool audit, Diagnostics *diagnostics)
{
    if (policy->files.len == 0)
        return diagnostics_set_error(diagnostics, -EINVAL, "%s: the settings file %s is empty", name,
                                     policy->settings_paths.items[0]);
    if (!audit && policy->directories.workload == WORKLOAD_HOST && network_is_narrowed(&policy->network))
        return diagnostics_set_error(
            diagnostics, -EINVAL,
            "%s: a rule for cgroups has no proxy, so it cannot enforce the network lists in %s; "
            "take them out, or use attach",
            name, policy->files.items[0].file);
    return 0;
}

static int save_record(void *record)
{
    return record_save(record);
}

/* Binds `policy` to the cgroup, and saves `record` with the policy's inputs. */
static int bind_policy(const Pins *pins, const Cgroup *cgroup, Record *record, const Policy *policy,
                       Diagnostics *diagnostics)
{
    AUTO(guard_rules_clear) GuardRules rules = {};
    bool is_for_pods = SESSION_KINDS[record->kind].workload == WORKLOAD_PODS;
    if (record->kind == SESSION_KIND_HOST_RULE)
        TRY(guard_check_rule(policy, record->name, record->audit, diagnostics));
    TRY(builtin_rules_derive(policy, record, diagnostics, &rules));
    strings_clear(&record->inputs);
    strings_clear(&record->loaded_files);
    /* Rules for pods depend on no link or mount of this host, and the fleet watches their files. */
    if (!is_for_pods)
        policy_inputs(policy, &record->inputs);
    policy_files_read(policy, &record->loaded_files);
    snapshots_copy_texts(&policy->snapshots, &record->snapshots);
    free(EXCHANGE(record->last_error, snapshots_describe_missing(&policy->snapshots)));
    record->read_at = policy->read_at;
    log_debug("binding %zu path rules to %s", rules.paths.rules.len, record->name);
    PolicyBinding binding = {.paths = &rules.paths,
                             .flags = rules.flags,
                             .labels = &record->labels,
                             .by_name_only = is_for_pods,
                             .prepare = save_record,
                             .context = record};
    return policy_map_bind(pins, cgroup, &binding, diagnostics);
}

static Record make_record(const Cgroup *cgroup, const Policy *policy, const GuardOptions *options)
{
    Record record = {
        .id = cgroup->id,
        .cgroup = xstrdup(cgroup->path),
        .name = xstrdup(options->name ? options->name : cgroup->path),
        .audit = options->audit,
        .kind = options->kind,
        .project = xstrdup(policy->directories.project),
        .working_directory = path_make_absolute("."),
        .mount_namespace = record_mount_namespace(),
    };
    string_replace(&record.user, policy->directories.user);
    string_replace(&record.events_file, options->events_file);
    VEC_EACH(path, &options->options->settings)
        strings_append_owned(&record.settings, path_make_absolute(*path));
    VEC_EACH(text, &options->options->profile_texts)
        strings_append_owned(&record.profile_texts, xstrdup(*text));
    VEC_EACH(entry, &policy->directories.variables)
        strings_append_owned(&record.variables, xstrdup(*entry));
    return record;
}

int guard_check_own(const Pins *pins, const Cgroup *cgroup, Diagnostics *diagnostics)
{
    struct session session;
    if (policy_map_lookup(pins, cgroup->id, &session) >= 0 && session.mode & MODE_SHARED_POLICY)
        return diagnostics_set_error(
            diagnostics, -EBUSY,
            "the daemon's config decides about %s; change that, or attach a cgroup below", cgroup->path);
    return 0;
}

static int start_session(Pins *pins, const Cgroup *cgroup, const Policy *policy, const GuardOptions *options,
                         Diagnostics *diagnostics)
{
    AUTO(record_clear) Record record = make_record(cgroup, policy, options);
    const SessionKindProperties *kind = &SESSION_KINDS[record.kind];
    TRY(programs_ensure(pins, diagnostics));
    record_make_directory();
    if (!kind->is_rule) /* before the binding, in case this process is in the cgroup itself */
        TRY(daemon_ensure_running(diagnostics));
    TRY(guard_check_own(pins, cgroup, diagnostics));

    AUTO(record_clear) Record previous = {};
    bool has_previous = record_load(cgroup->id, &previous) >= 0;
    if (kind->can_start_supervisor && !record.audit && supervisor_is_needed(policy, options->masks))
        TRY(supervisor_start(cgroup, &(SupervisedSession){.name = record.name, .user = record.user}, policy,
                             options->masks, diagnostics, &record.proxy));
    record.labels = EXCHANGE(previous.labels, (Labels){});
    int r = bind_policy(pins, cgroup, &record, policy, diagnostics);
    const char *supervisor = r < 0 ? previous.proxy : record.proxy;
    if (!kind->is_rule && !kind->is_run)
        supervisor_stop_others(cgroup, supervisor);
    if (!supervisor)
        supervisor_remove_state(cgroup->id);
    previous.labels = EXCHANGE(record.labels, (Labels){});
    if (r < 0 && has_previous)
        record_save(&previous);
    else if (r < 0)
        record_remove(cgroup->id);
    return r;
}

static int open_pins_for(const Cgroup *cgroup, Diagnostics *diagnostics, Pins *ret)
{
    if (cgroup->level > MAX_CGROUP_LEVEL)
        return diagnostics_set_error(diagnostics, -EINVAL, "a guarded cgroup can lie %d levels deep at most",
                                     MAX_CGROUP_LEVEL);
    TRY(programs_check(diagnostics));
    return pins_open(true, diagnostics, ret);
}

int guard_complete(const Policy *policy, const GuardOptions *options, Diagnostics *diagnostics,
                   GuardRules *ret)
{
    Record record = {
        .kind = options->kind, .audit = options->audit, .events_file = (char *)options->events_file};
    return builtin_rules_derive(policy, &record, diagnostics, ret);
}

int guard_start_for_user(const Cgroup *cgroup, const char *name, const GuardRules *rules, uid_t owner,
                         Diagnostics *diagnostics)
{
    AUTO(pins_close) Pins pins = PINS_CLOSED;
    AUTO(record_clear) Record record = {};
    TRY(open_pins_for(cgroup, diagnostics, &pins));
    if (!pins.shared) /* a worker outlives an upgrade, and must not replace a later build's programs */
        TRY(programs_ensure(&pins, diagnostics));
    if (record_load(cgroup->id, &record) < 0)
        record = (Record){.id = cgroup->id,
                          .cgroup = xstrdup(cgroup->path),
                          .name = xstrdup(name),
                          .kind = SESSION_KIND_USER_RUN,
                          .audit = rules->flags & SESSION_AUDIT};
    if (record.labels.labels.len > PATHS_MAX_RULES)
        return diagnostics_set_error(diagnostics, -E2BIG,
                                     "this session has had too many different rules; start a new one");
    PolicyBinding binding = {.paths = &rules->paths,
                             .flags = rules->flags | SESSION_OF_USER,
                             .owner = owner,
                             .labels = &record.labels,
                             .prepare = save_record,
                             .context = &record};
    return policy_map_bind(&pins, cgroup, &binding, diagnostics);
}

int guard_start(const Cgroup *cgroup, const Policy *policy, const GuardOptions *options,
                Diagnostics *diagnostics)
{
    AUTO(pins_close) Pins pins = PINS_CLOSED;
    TRY(open_pins_for(cgroup, diagnostics, &pins));
    int r = start_session(&pins, cgroup, policy, options, diagnostics);
    if (r < 0)
        guard_unload_if_idle(&pins);
    return r;
}

static void log_session_event(const Record *record, const char *kind, const char *target, const char *cause)
{
    log_event(&(Event){.action = record->audit ? "audit" : "deny",
                       .kind = kind,
                       .target = target,
                       .rule = cause,
                       .session = record->name});
}

/* The secrets of a supervisor that has stopped are lost, so its replacement only forwards connections. */
static int ensure_supervisor(const Cgroup *cgroup, Record *record, const Policy *policy,
                             Diagnostics *diagnostics)
{
    if (record->audit || !SESSION_KINDS[record->kind].can_start_supervisor ||
        (!record->proxy && !supervisor_is_needed(policy, /* masks= */ false)))
        return 0;
    AUTO(free) char *name = NULL;
    TRY(supervisor_start(cgroup, &(SupervisedSession){.name = record->name, .user = record->user}, policy,
                         /* masks= */ false, diagnostics, &name));
    if (record->proxy)
        log_session_event(record, "net", "the proxy", "it had stopped, and now has no secrets; attach again");
    supervisor_stop(record->cgroup, record->proxy);
    string_replace(&record->proxy, name);
    return 0;
}

int guard_reload(uint64_t id, Diagnostics *diagnostics)
{
    log_debug("reloading the settings of session %" PRIu64, id);
    AUTO(record_clear) Record initial = {};
    AUTO(policy_free) Policy *policy = NULL;
    TRY(record_load(id, &initial));
    if (initial.inputs.len == 0)
        return 0;
    int64_t read_at = policy_get_time_ms();
    int r = record_load_policy(&initial, diagnostics, &policy);
    /* Before the lock is taken, since the supervisor can be slow. */
    AUTO(diagnostics_clear) Diagnostics supervisor_diagnostics = {};
    int supervisor_result = policy && initial.proxy
                                ? supervisor_send_settings(initial.proxy, policy, &supervisor_diagnostics)
                                : -ESRCH;

    AUTO(pins_close) Pins pins = PINS_CLOSED;
    AUTO(record_clear) Record record = {};
    struct session session;
    TRY(pins_open(false, diagnostics, &pins));
    TRY(policy_map_lookup(&pins, id, &session));
    TRY(record_load(id, &record));
    if (record.read_at != initial.read_at)
        return 0; /* another attach has replaced the record meanwhile */
    AUTO(close) int directory = SESSION_KINDS[record.kind].is_rule ? -1 : cgroup_open(id);
    if (directory == -ESTALE)
        return 0; /* the session has ended, and the next sweep removes it */
    const Cgroup cgroup = {.path = record.cgroup, .id = id};
    if (policy && supervisor_result == -ESRCH)
        r = ensure_supervisor(&cgroup, &record, policy, diagnostics);
    if (policy && r >= 0)
        r = bind_policy(&pins, &cgroup, &record, policy, diagnostics);
    /* The file rules are in force even if the supervisor, which keeps running, rejected the settings. */
    if (r >= 0 && supervisor_diagnostics.error)
        r = diagnostics_set_error(diagnostics, supervisor_result, "%s", supervisor_diagnostics.error);
    if (r < 0) {
        string_replace(&record.last_error, diagnostics->error ? diagnostics->error : strerror(-r));
        record.read_at = read_at;
        record_save(&record);
    }
    if (record.last_error && (!initial.last_error || !streq(initial.last_error, record.last_error)))
        log_session_event(&record, "settings", record.name, record.last_error);
    return r;
}

bool guard_end(const Pins *pins, uint64_t id)
{
    log_debug("ending session %" PRIu64, id);
    AUTO(record_clear) Record record = {};
    bool has_record = record_load(id, &record) >= 0;
    if (!has_record)
        event_collector_once(pins); /* without a record, only the binding names the rule of its events */
    bool had_policy = policy_map_remove(pins, id);
    if (has_record)
        supervisor_stop(record.cgroup, record.proxy);
    supervisor_remove_state(id);
    pod_state_forget(id);
    event_collector_once(pins); /* while the record, which describes its events, exists */
    record_remove(id);
    return had_policy;
}

/* Returns true if the cgroup is gone, or was an ended `run`'s and is now removed. rmdir() fails while it has
 * a process. */
static bool remove_if_abandoned(uint64_t id)
{
    if (id & RULE_ID_BIT)
        return false;
    AUTO(close) int directory = cgroup_open(id);
    if (directory < 0)
        return directory == -ESTALE;
    AUTO(record_clear) Record record = {};
    AUTO(free) char *path = cgroup_directory(directory);
    return path && strstr(path, "/" OWN_CGROUP_PREFIX) && flock(directory, LOCK_EX | LOCK_NB) == 0 &&
           record_load(id, &record) >= 0 && SESSION_KINDS[record.kind].is_run && rmdir(record.cgroup) == 0;
}

/* Stops each supervisor that no record names, such as that of an attach that was killed. */
static void stop_orphaned_supervisors(void)
{
    AUTO(listing_clear) DirectoryListing listing = {};
    (void)listing_read(AT_FDCWD, SUPERVISORS_DIRECTORY, &listing);
    VEC_EACH(entry, &listing.entries) {
        AUTO(record_clear) Record record = {};
        const char *id_text = skip_prefix(entry->name, "proxy-");
        uint64_t id = id_text ? strtoull(id_text, NULL, 10) : 0; /* a container's supervisor has no ID */
        int r = id ? record_load(id, &record) : -EINVAL;
        if ((r < 0 && r != -ENOENT) || (record.proxy && streq(record.proxy, entry->name)))
            continue;
        AUTO(close) int directory = cgroup_open(id);
        AUTO(free) char *cgroup = cgroup_directory(directory);
        if (cgroup)
            supervisor_stop(cgroup, entry->name);
    }
}

size_t guard_remove_stale(const Pins *pins)
{
    AUTO(vec_free) CgroupIds ids = {};
    size_t remaining_count = 0;
    stop_orphaned_supervisors();
    policy_map_list(pins, &ids);
    cgroup_await_new();
    VEC_EACH(id, &ids) {
        if (remove_if_abandoned(*id))
            guard_end(pins, *id);
        else
            remaining_count++;
    }
    return remaining_count;
}

void guard_unload_if_idle(const Pins *pins)
{
    if (pins->shared && guard_remove_stale(pins) == 0)
        pin_remove("");
}
