#include "fleet/rule_set.h"

#include "events/log_file.h"
#include "fleet/file_list.h"
#include "guard/guard.h"
#include "guard/pod_state.h"
#include "guard/shared_policy.h"
#include "loader/cgroup_selector.h"
#include "os/file.h"
#include "policy/fleet_files.h"
#include "policy/load.h"
#include "policy/workload.h"

/* The policy of one rule, or the default policy for unidentified pods, before it is in the kernel. */
typedef struct {
    PolicyOptions options;
    GuardOptions guard;
    Policy *policy;
} PendingPolicy;

/* One item for each rule, in order, and then the default policy if an enforced rule selects pods. */
typedef VEC(PendingPolicy) Batch;

static void batch_clear_auto(Batch *batch)
{
    VEC_EACH(pending, batch) {
        strings_clear(&pending->options.settings);
        policy_free(pending->policy);
    }
    free(batch->items);
}

static Batch make_batch(const FleetConfig *config)
{
    Batch batch = {};
    PendingPolicy pod_default = {.options = {.guards_agent_process = true, .workload = WORKLOAD_PODS},
                                 .guard = {.name = POD_DEFAULT_RULE, .kind = SESSION_KIND_POD_DEFAULT}};
    VEC_EACH(rule, &config->rules) {
        SessionKind kind = rule->cgroup ? SESSION_KIND_HOST_RULE : SESSION_KIND_POD_RULE;
        PendingPolicy pending = {.options = {.guards_agent_process = true,
                                             .keeps_texts = true,
                                             .workload = SESSION_KINDS[kind].workload},
                                 .guard = {.name = rule->name, .kind = kind, .audit = rule->audit}};
        strings_add_unique(&pending.options.settings, rule->settings);
        VEC_PUSH(&batch, pending);
        if (!rule->cgroup && !rule->audit)
            strings_add_unique(&pod_default.options.settings, rule->settings);
    }
    if (pod_default.options.settings.len > 0)
        VEC_PUSH(&batch, pod_default);
    return batch;
}

static int load_policies(Batch *batch, Diagnostics *diagnostics)
{
    VEC_EACH(pending, batch) {
        AUTO(diagnostics_clear)
        Diagnostics repeated = {}; /* the default policy repeats the rules' warnings */
        pending->guard.options = &pending->options;
        int r = policy_load(&pending->options,
                            pending->guard.kind == SESSION_KIND_POD_DEFAULT ? &repeated : diagnostics,
                            &pending->policy);
        if (r < 0)
            return diagnostics_set_error(diagnostics, r, "%s",
                                         repeated.error ? repeated.error : strerror(-r));
        TRY(guard_check_rule(pending->policy, pending->guard.name, pending->guard.audit, diagnostics));
    }
    return 0;
}

/* Takes ownership of *config. */
static void adopt_config(RuleSet *rules, FleetConfig *config, const Batch *batch, bool restored)
{
    for (size_t i = 0; i < batch->len; i++)
        if (batch->items[i].guard.kind == SESSION_KIND_POD_RULE)
            VEC_EACH(credential, &batch->items[i].policy->credentials.rules)
                if (!credential->is_file && credential->source.scope != SCOPE_PRESET)
                    strings_add_unique(&config->rules.items[i].variables, credential->name);
    rules->has_pod_default = batch->len > config->rules.len;
    rules->loaded = true;
    rules->restored = restored;
    config_clear(&rules->config);
    rules->config = EXCHANGE(*config, (FleetConfig){});
}

static void add_config_files(const char *path, const FleetConfig *config, Strings *into)
{
    strings_add_unique(into, path);
    VEC_EACH(rule, &config->rules)
        strings_add_unique(into, rule->settings);
}

/* Write-protects the files of the config in force, and those of `next`. */
static int publish_files(const RuleSet *rules, const FleetConfig *next)
{
    AUTO(strings_clear) Strings files = {};
    add_config_files(rules->path, &rules->config, &files);
    add_config_files(rules->path, next, &files);
    return fleet_files_publish(&files);
}

static int read_inputs(RuleSet *rules, FleetConfig *config, Batch *batch, Diagnostics *diagnostics)
{
    AUTO(strings_clear) Strings inputs = {};
    int64_t read_at = policy_get_time_ms();
    int r = config_read(rules->path, rules->path, diagnostics, config);
    /* An invalid config is watched too. */
    add_config_files(rules->path, config, &inputs);
    strings_add_unique(&inputs, ACCOUNTS_FILE);
    TRY(policy_watcher_watch(&rules->watcher, (WatchedPaths){.inputs = &inputs, .loaded_files = &inputs},
                             read_at, diagnostics));
    TRY(r);
    TRY_OR(diagnostics, publish_files(rules, config), "cannot write " FLEET_FILES_LIST);
    *batch = make_batch(config);
    return load_policies(batch, diagnostics);
}

static int apply_config(const RuleSet *rules, const FleetConfig *config, Batch *batch,
                        Diagnostics *diagnostics)
{
    VEC_EACH(pending, batch) {
        Cgroup owner = {.path = (char[]){""}, .id = shared_policy_id(pending->guard.name)};
        TRY(guard_start(&owner, pending->policy, &pending->guard, diagnostics));
        if (pending->guard.kind == SESSION_KIND_POD_RULE)
            TRY_OR(
                diagnostics,
                pod_state_put_settings(pending->guard.name, buffer_bytes(&pending->policy->texts.items[0])),
                "cannot write to " STATE_DIRECTORY);
    }
    AUTO(pins_close) Pins pins = PINS_CLOSED;
    AUTO(vec_free) Selectors selectors = {};
    VEC_EACH(rule, &config->rules)
        selectors_add(&selectors, shared_policy_id(rule->name), rule->globs.items, rule->globs.len);
    TRY(pins_open(/* create= */ false, diagnostics, &pins));
    TRY(cgroup_selector_set(&pins, rules->root_cgroup_id, &selectors, diagnostics));
    AUTO(free) char *text = check_alloc(cJSON_PrintUnformatted(config->document.root));
    TRY_OR(diagnostics, file_replace(state_get_path(SAVED_CONFIG_PATH), 0600, bytes_from_string(text)),
           "cannot write " SAVED_CONFIG_PATH);
    return 0;
}

int rule_set_reload(RuleSet *rules, Diagnostics *diagnostics)
{
    log_debug("reading the fleet's config");
    AUTO(config_clear) FleetConfig config = {};
    AUTO(batch_clear) Batch batch = {};
    reset_resource_exhaustion();
    int r = read_inputs(rules, &config, &batch, diagnostics);
    if (r < 0)
        return error_is_transient(r) ? -EIO : -EINVAL;
    if (apply_config(rules, &config, &batch, diagnostics) < 0)
        return -EIO;
    adopt_config(rules, &config, &batch, /* restored= */ false);
    return 0;
}

void rule_set_finish_reload(RuleSet *rules, int result, Diagnostics *diagnostics)
{
    /* Every failure is retried: inotify does not report the end of a shortage, or a change of permissions. */
    policy_watcher_finish(&rules->watcher, /* retry= */ result < 0);
    bool is_new_error = policy_watcher_set_error(&rules->watcher, result < 0 ? diagnostics->error : nullptr);
    if (result < 0 && !is_new_error)
        diagnostics_clear(diagnostics);
    if (is_new_error && rules->loaded)
        log_event(&(Event){.action = "deny",
                           .kind = "settings",
                           .target = rules->path,
                           .rule = diagnostics->error,
                           .session = "the daemon"});
}

int rule_set_restore(RuleSet *rules)
{
    AUTO(diagnostics_clear) Diagnostics unused = {};
    AUTO(config_clear) FleetConfig config = {};
    AUTO(pins_close) Pins pins = PINS_CLOSED;
    reset_resource_exhaustion();
    TRY(config_read(state_get_path(SAVED_CONFIG_PATH), rules->path, &unused, &config));
    TRY(pins_open(/* create= */ false, &unused, &pins));
    AUTO(batch_clear) Batch batch = make_batch(&config);
    VEC_EACH(pending, &batch) {
        TRY(policy_map_lookup(&pins, shared_policy_id(pending->guard.name), &(struct session){}));
        /* Only the variables of rules for pods are needed, and those rules' settings have been saved. */
        if (pending->guard.kind != SESSION_KIND_POD_RULE)
            continue;
        strings_clear(&pending->options.settings);
        strings_append_owned(&pending->options.settings, pod_state_settings_path(pending->guard.name));
        TRY(policy_load(&pending->options, &unused, &pending->policy));
    }
    adopt_config(rules, &config, &batch, /* restored= */ true);
    return 0;
}

void rule_set_remove_unused(const RuleSet *rules)
{
    AUTO(vec_free) CgroupIds kept = {};
    VEC_EACH(rule, &rules->config.rules)
        VEC_PUSH(&kept, shared_policy_id(rule->name));
    if (rules->has_pod_default)
        VEC_PUSH(&kept, shared_policy_id(POD_DEFAULT_RULE));
    shared_policy_remove_unused(&kept);
    (void)publish_files(rules, &rules->config);
}

bool rule_set_selects_pods(const RuleSet *rules)
{
    VEC_EACH(rule, &rules->config.rules)
        if (!rule->cgroup)
            return true;
    return false;
}
