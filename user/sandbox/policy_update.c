#include "sandbox/policy_update.h"

#include <sys/eventfd.h>

#include "os/process.h"
#include "policy/paths/symlinks.h"
#include "sandbox/connect_broker.h"
#include "sandbox/path_aliases.h"
#include "sandbox/sandbox_rules.h"

/* The first policy lacks the links deep below a "**". They are searched once a short command has ended. */
static constexpr int64_t FULL_WALK_DELAY_MS = 500;

static void free_rule_tree(PathRuleTree *paths)
{
    if (paths)
        rule_tree_clear(paths);
    free(paths);
}
DEFINE_AUTO(PathRuleTree *, free_rule_tree)

static int select_mounted_rules(const PolicyUpdate *update, const PathRuleTree *rules,
                                Diagnostics *diagnostics, PathRuleTree *ret)
{
    return sandbox_rules_select_mounted(rules, update->spec->cgroup_entry >= 0, update->brokers_reads,
                                        diagnostics, ret);
}

int policy_update_prepare(PolicyUpdate *update, Diagnostics *diagnostics)
{
    const SandboxSpec *spec = update->spec;
    AUTO(strings_clear) Strings inputs = {};
    PathRuleTree *rules = update->broker_paths = NEW(PathRuleTree);
    TRY_OR(diagnostics, mount_table_read(&update->host_mounts), "cannot read the mount table");
    TRY(sandbox_rules_derive(spec, update->policy, nullptr, &update->host_mounts, diagnostics, rules));
    policy_inputs(update->policy, &inputs);
    if (rules->is_walk_incomplete && inputs.len == 0) { /* no reload can complete it */
        rules->is_walk_bounded = false;
        TRY(rule_tree_follow_links(rules, diagnostics));
        TRY(path_aliases_add_hard_links(update->policy, rules, &update->host_mounts, diagnostics));
    }
    update->brokers_reads =
        spec->cgroup_entry < 0 && sandbox_rules_need_brokered_reads(rules, spec->overrides);
    update->broker_rules->policy = update->policy;
    update->broker_rules->paths = rules;
    TRY(staged_names_build(&update->policy->paths, diagnostics, &update->broker_rules->staged_names));
    return select_mounted_rules(update, rules, diagnostics, &update->paths);
}

static int load_policy(const PolicyUpdate *update, PolicyLoad *load)
{
    AUTO(strings_clear) Strings loaded_files = {};
    PolicyOptions options = *update->spec->options;
    options.keeps_texts = true;
    options.snapshots = update->policy->snapshots.texts;
    policy_files_read(update->policy, &loaded_files);
    TRY(policy_reload(&options, &loaded_files, &load->diagnostics, &load->policy));
    load->broker_paths = NEW(PathRuleTree);
    TRY(sandbox_rules_derive(update->spec, load->policy, update->broker_paths, &update->host_mounts,
                             &load->diagnostics, load->broker_paths));
    return check_resource_exhaustion(&load->diagnostics);
}

static void *run_load_thread(void *argument)
{
    PolicyUpdate *update = argument;
    update->load.result = load_policy(update, &update->load);
    eventfd_write(update->load_event, 1);
    return nullptr;
}

static int start_load(PolicyWatcher *watcher)
{
    PolicyUpdate *update = watcher->context;
    PolicyLoad *load = &update->load;
    *load = (PolicyLoad){.read_at = policy_get_time_ms()};
    update->is_loading = pthread_create(&update->thread, nullptr, run_load_thread, update) == 0;
    if (update->is_loading)
        return 0;
    run_load_thread(update);
    return policy_update_apply(update);
}

static int watch_inputs(PolicyUpdate *update, int64_t read_at)
{
    AUTO(strings_clear) Strings inputs = {};
    AUTO(strings_clear) Strings loaded_files = {};
    policy_inputs(update->policy, &inputs);
    policy_files_read(update->policy, &loaded_files);
    WatchedPaths paths = {.inputs = &inputs, .loaded_files = &loaded_files};
    return policy_watcher_watch(&update->watcher, paths, read_at, update->tree->diagnostics);
}

int policy_update_start(PolicyUpdate *update)
{
    update->watcher =
        (PolicyWatcher){.paths.inotify = update->tree->changes, .on_change = start_load, .context = update};
    update->load_event = negative_errno(eventfd(0, EFD_CLOEXEC));
    TRY_OR(update->tree->diagnostics, update->load_event, "cannot create an eventfd");
    TRY(watch_inputs(update, update->policy->read_at));
    if (update->broker_paths->is_walk_incomplete && !update->watcher.is_disabled &&
        !update->watcher.deadline_ms)
        update->watcher.deadline_ms = clock_milliseconds() + FULL_WALK_DELAY_MS;
    return 0;
}

void policy_update_handle_event(PolicyUpdate *update, const struct inotify_event *event)
{
    policy_watcher_handle_event(&update->watcher, event);
    /* The mount tree follows a denied link at once, and the broker's rules with the next load. */
    if (update->tree->needs_rescan)
        policy_watcher_schedule(&update->watcher);
    update->has_new_entries |=
        update->is_loading && (event->mask & IN_Q_OVERFLOW || update->tree->needs_rescan);
}

/* Adds a marker for each removed rule, so that the mount tree visits its path. */
static int mark_removed_rules(const PathRuleTree *previous, PathRuleTree *paths, Diagnostics *diagnostics)
{
    VEC_EACH(rule, &previous->rules) {
        PathRule marker = {.effect = PATH_REMOVED_RULE, .pattern = rule->pattern, .source = SOURCE_BUILT_IN};
        if (rule->effect != PATH_REMOVED_RULE && !rule_tree_contain(paths, rule))
            TRY(rule_tree_add(paths, marker, diagnostics));
    }
    return 0;
}

/* Completes the loaded rules with the link targets that have appeared, and derives the other two trees. */
static int finish_rules(PolicyUpdate *update, PathRuleTree *rules, Diagnostics *diagnostics,
                        PathRuleTree *ret_mounted, PathRuleTree *ret_staged)
{
    if (update->has_new_entries)
        TRY(rule_tree_follow_links(rules, diagnostics));
    TRY(rule_tree_keep_link_targets(&update->paths, rules, diagnostics));
    TRY(select_mounted_rules(update, rules, diagnostics, ret_mounted));
    TRY(mark_removed_rules(&update->paths, ret_mounted, diagnostics));
    return staged_names_build(&update->load.policy->paths, diagnostics, ret_staged);
}

static void report_error(PolicyUpdate *update, const char *error)
{
    if (policy_watcher_set_error(&update->watcher, error))
        message_send(update->control, (Message){.type = SUPERVISOR_SETTINGS_REFUSED, .text = error}, -1);
}

int policy_update_apply(PolicyUpdate *update)
{
    if (EXCHANGE(update->is_loading, false))
        pthread_join(update->thread, nullptr);
    eventfd_read(update->load_event, &(eventfd_t){});
    PolicyLoad *load = &update->load;
    AUTO(diagnostics_clear) Diagnostics diagnostics = load->diagnostics;
    AUTO(policy_free) Policy *policy = load->policy;
    AUTO(free_rule_tree) PathRuleTree *broker_paths = load->broker_paths;
    AUTO(rule_tree_clear) PathRuleTree paths = {};
    AUTO(rule_tree_clear) PathRuleTree staged_names = {};
    int r = load->result;
    if (r >= 0)
        r = finish_rules(update, broker_paths, &diagnostics, &paths, &staged_names);
    update->has_new_entries = false;
    policy_watcher_finish(&update->watcher, error_is_transient(r));
    if (r < 0) {
        report_error(update, diagnostics.error);
        return watch_inputs(update, load->read_at);
    }

    AUTO(free) char *missing = snapshots_describe_missing(&policy->snapshots);
    report_error(update, missing);
    broker_set_network(&policy->network);
    TRY_OR(update->tree->diagnostics, supervisor_protocol_send_settings(update->control, policy),
           "cannot send the new settings to the supervisor");
    VEC_EACH(text, &policy->texts) /* they can hold secrets, which PID 1 must not keep */
        buffer_clear(text);
    update->policy = policy;
    plan_set_policy(&update->tree->plan, policy);
    policy = EXCHANGE(update->reloaded, policy);
    paths = EXCHANGE(update->paths, paths);
    broker_paths = EXCHANGE(update->broker_paths, broker_paths);
    staged_names = EXCHANGE(update->broker_rules->staged_names, staged_names);
    update->broker_rules->paths = update->broker_paths;
    update->broker_rules->policy = update->policy;
    TRY(mount_tree_revisit(update->tree, "/", nullptr));
    return watch_inputs(update, load->read_at);
}
