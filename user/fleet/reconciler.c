#include "fleet/reconciler.h"

#include "base/hash.h"
#include "events/log_file.h"
#include "fleet/cgroup_scan.h"
#include "guard/pod_state.h"
#include "guard/shared_policy.h"

static const Bytes NO_NAME = {"", 0};
/* In applied_hashes: the cgroup keeps whatever policy it has, and its record is unknown. */
static constexpr size_t UNKNOWN_HASH = 2;

typedef struct {
    Reconciler *reconciler;
    const RuleSet *rules;
    Pins pins;
    Map previous_hashes, previous_variables;
    Diagnostics diagnostics;
} ReconcilePass;

static void pass_clear_auto(ReconcilePass *pass)
{
    pins_close(&pass->pins);
    map_clear(&pass->previous_hashes);
    map_clear(&pass->previous_variables);
    diagnostics_clear(&pass->diagnostics);
}

static size_t *get_applied_hash(ReconcilePass *pass, uint64_t cgroup_id)
{
    return map_get_or_insert(&pass->reconciler->applied_hashes, cgroup_id, NO_NAME);
}

static bool has_policy(const ReconcilePass *pass, uint64_t cgroup_id)
{
    return policy_map_lookup(&pass->pins, cgroup_id, &(struct session){}) >= 0;
}

static Record make_record(const CgroupMatch *match, const char *rule, const cJSON *pod)
{
    Record record = {.id = match->cgroup.id, .cgroup = xstrdup(match->cgroup.path)};
    string_replace(&record.rule, rule);
    if (!pod) {
        record.name = xstrdup(rule && streq(rule, POD_DEFAULT_RULE) ? rule : record.cgroup);
        record.pod = *match->uid ? xstrdup(match->uid) : nullptr;
        return record;
    }
    record.pod = xstrdup(json_text(pod, "name"));
    record.namespace = xstrdup(json_text(pod, "namespace"));
    record.name = xasprintf("%s/%s", record.namespace, record.pod);
    const cJSON *containers = json_get(pod, "containers"), *id;
    cJSON_ArrayForEach(id, json_get(pod, "ids"))
        if (rule && id->valuestring)
            strings_append_owned(&record.containers, xasprintf("%s=%s", id->string, id->valuestring));
    if (rule && cJSON_GetArraySize(containers) == 1 && containers->child->valuestring)
        strings_append_owned(&record.containers, xasprintf("=%s", containers->child->valuestring));
    return record;
}

/* `rule` is nullptr for a pod that no rule selects. `pod` is nullptr or a result of find_pod(). */
static void assign_rule(ReconcilePass *pass, const CgroupMatch *match, const char *rule, const cJSON *pod)
{
    AUTO(record_clear) Record record = make_record(match, rule, pod);
    AUTO(free) char *containers = strings_join(&record.containers, " ");
    AUTO(free) char *summary = xasprintf("%s %s %s", rule ? rule : "", record.name, containers);
    size_t *hash = get_applied_hash(pass, record.id);
    *hash = hash_string(summary) | 1;
    if (*hash == map_get(&pass->previous_hashes, record.id, NO_NAME) && has_policy(pass, record.id))
        return;
    log_debug("assigning rule %s to %s", rule ? rule : "(none)", record.name);
    int r = shared_policy_set(&pass->pins, &record);
    if (r >= 0)
        return;
    *hash = UNKNOWN_HASH;
    diagnostics_set_error(&pass->diagnostics, r, "cannot guard %s: %s", record.name,
                          r == -EBUSY ? "it is attached; detach it" : policy_map_describe_error(r));
}

/* Logs one event for each variable that the rule lists and that the pod has unmasked. */
static void report_exposed(ReconcilePass *pass, uint64_t cgroup_id, const FleetRule *rule, const cJSON *pod)
{
    AUTO(free) char *session = xasprintf("%s/%s", json_text(pod, "namespace"), json_text(pod, "name"));
    AUTO(strings_clear) Strings unmasked = {};
    const char *runtime = json_text(pod, "runtime"), *own_runtime = getenv("RUNTIME_CLASS");
    const cJSON *declared;
    pod_state_read_names(cgroup_id, &unmasked);
    cJSON_ArrayForEach(declared, json_get(pod, "variables"))
        if (declared->valuestring && !(runtime && own_runtime && streq(runtime, own_runtime)))
            strings_append_owned(&unmasked, xstrdup(declared->valuestring));
    bool is_exposed = false;
    VEC_EACH(variable, &unmasked) {
        if (!strings_contain(&rule->variables, *variable))
            continue;
        is_exposed = true;
        Bytes name = bytes_from_string(*variable);
        if (map_add(&pass->reconciler->reported_variables, cgroup_id, name) &&
            !map_get(&pass->previous_variables, cgroup_id, name))
            log_event(&(Event){.action = "audit",
                               .kind = "env",
                               .target = *variable,
                               .rule =
                                   "exposed: it is masked or unset only in a container that starts through "
                                   "credguard-runc under enforce",
                               .source = rule->settings,
                               .session = session,
                               .pod = json_text(pod, "name"),
                               .namespace = json_text(pod, "namespace")});
    }
    pass->reconciler->exposed_count += is_exposed;
}

/* Only a static pod's UID has 32 digits, so an annotation cannot name another pod's cgroup. */
static const cJSON *find_pod(const ObjectCache *pods, const char *uid)
{
    const cJSON *pod;
    cJSON_ArrayForEach(pod, pods->objects)
        if (streq(pod->string, uid) || (json_text(pod, "static") && streq(json_text(pod, "static"), uid)))
            return json_text(pod, "name") && json_text(pod, "namespace") ? pod : nullptr;
    return nullptr;
}

static bool is_own_pod(const Reconciler *reconciler, const CgroupMatch *match)
{
    return reconciler->own_pod_uid && streq(match->uid, reconciler->own_pod_uid);
}

static void reconcile_pod(ReconcilePass *pass, const CgroupMatch *match, const cJSON *pod)
{
    bool is_own = is_own_pod(pass->reconciler, match);
    /* An unknown pod keeps its policy: it can have been deleted and still be running. */
    if (!pod && !is_own) {
        *get_applied_hash(pass, match->cgroup.id) = UNKNOWN_HASH;
        pass->reconciler->unidentified_count += !has_policy(pass, match->cgroup.id);
        return;
    }
    VEC_EACH(rule, &pass->rules->config.rules)
        if (!is_own && rule_selects_pod(rule, json_text(pod, "namespace"), json_get(pod, "labels"))) {
            assign_rule(pass, match, rule->name, pod);
            report_exposed(pass, match->cgroup.id, rule, pod);
            pass->reconciler->guarded_count++;
            return;
        }
    assign_rule(pass, match, nullptr, pod);
}

static int reconcile_pods(ReconcilePass *pass, const ObjectCache *pods)
{
    AUTO(cgroup_match_list_clear) CgroupMatchList matches = {};
    TRY(cgroup_scan_pods(pass->reconciler->inotify_fd, pass->reconciler->root.path, &matches));
    VEC_EACH(match, &matches)
        if (*match->uid)
            reconcile_pod(pass, match, find_pod(pods, match->uid));
    /* The parent comes last, so that its default policy never applies to a known pod. */
    VEC_EACH(match, &matches) {
        if (*match->uid || !pass->rules->has_pod_default)
            continue;
        if (pods->objects)
            assign_rule(pass, match, POD_DEFAULT_RULE, nullptr);
        else
            *get_applied_hash(pass, match->cgroup.id) = UNKNOWN_HASH;
    }
    if (matches.len == 0 && cJSON_GetArraySize(pods->objects) > 0)
        diagnostics_set_error(&pass->diagnostics, -ENOENT,
                              "cannot find the pods' cgroups; mount the node's /sys/fs/cgroup");
    return 0;
}

/* Stops at a failed scan, since a later rule would get the cgroups that it missed. */
static int assign_rules(ReconcilePass *pass, const ObjectCache *pods)
{
    Reconciler *reconciler = pass->reconciler;
    if (rule_set_selects_pods(pass->rules))
        TRY(reconcile_pods(pass, pods));
    VEC_EACH(rule, &pass->rules->config.rules) {
        AUTO(cgroup_match_list_clear) CgroupMatchList matches = {};
        if (rule->cgroup)
            TRY(cgroup_scan_match(reconciler->inotify_fd, reconciler->root.path, rule->globs.items,
                                  rule->globs.len, &matches));
        VEC_EACH(match, &matches)
            if (!*get_applied_hash(pass, match->cgroup.id)) {
                assign_rule(pass, match, rule->name, nullptr);
                reconciler->guarded_count++;
            }
    }
    return 0;
}

static int run_pass(ReconcilePass *pass, const ObjectCache *pods)
{
    Reconciler *reconciler = pass->reconciler;
    AUTO(vec_free) CgroupIds bound = {};
    pass->previous_hashes = EXCHANGE(reconciler->applied_hashes, (Map){});
    pass->previous_variables = EXCHANGE(reconciler->reported_variables, (Map){});
    reconciler->guarded_count = reconciler->unidentified_count = reconciler->exposed_count = 0;
    policy_map_list(&pass->pins, &bound); /* before the scan, since the kernel binds new cgroups meanwhile */
    TRY_OR(&pass->diagnostics, assign_rules(pass, pods), "cannot list the cgroups");
    TRY(check_resource_exhaustion(&pass->diagnostics));
    VEC_EACH(id, &bound) {
        struct session session;
        if (!*get_applied_hash(pass, *id) && policy_map_lookup(&pass->pins, *id, &session) >= 0 &&
            !(session.mode & MODE_PROXIED))
            shared_policy_unset(&pass->pins, *id);
    }
    return 0;
}

int reconcile_cgroups(Reconciler *reconciler, const RuleSet *rules, const ObjectCache *pods)
{
    AUTO(pass_clear) ReconcilePass pass = {.reconciler = reconciler, .rules = rules, .pins = PINS_CLOSED};
    reset_resource_exhaustion();
    int r = pins_try_open(&pass.diagnostics, &pass.pins);
    if (r == -EAGAIN)
        return r;
    if (r >= 0)
        r = run_pass(&pass, pods);
    if (pass.diagnostics.error && !reconciler->last_error)
        log_error("%s", pass.diagnostics.error);
    string_replace(&reconciler->last_error, pass.diagnostics.error);
    return r;
}

void reconciler_release_own_pod(Reconciler *reconciler)
{
    AUTO(cgroup_match_list_clear) CgroupMatchList matches = {};
    AUTO(pass_clear) ReconcilePass pass = {.reconciler = reconciler, .pins = PINS_CLOSED};
    if (reconciler->own_pod_uid && pins_open(/* create= */ false, &pass.diagnostics, &pass.pins) >= 0 &&
        pass.pins.shared)
        (void)cgroup_scan_pods(-1, reconciler->root.path, &matches);
    VEC_EACH(match, &matches)
        if (is_own_pod(reconciler, match))
            assign_rule(&pass, match, nullptr, nullptr);
}
