#include "daemon/metrics.h"

#include "guard/shared_policy.h"

static void add_gauge(Buffer *out, const char *name, size_t value, const char *help)
{
    buffer_format(out, "# HELP credguard_%s %s\n# TYPE credguard_%s gauge\ncredguard_%s %zu\n", name, help,
                  name, name, value);
}

static void add_counter(Buffer *out, const Pins *pins, const char *name, size_t offset, const char *rule)
{
    struct session session;
    if (policy_map_lookup(pins, shared_policy_id(rule), &session) >= 0)
        buffer_format(out, "credguard_%s_total{rule=\"%s\"} %llu\n", name, rule,
                      *(const __u64 *)((const char *)&pins->shared->counters[session.slot] + offset));
}

void metrics_write(const RuleSet *rules, const Reconciler *reconciler, const ObjectCache *pods, bool ready,
                   Buffer *out)
{
    static const struct {
        const char *name, *help;
        size_t offset;
    } COUNTERS[] = {
        {"denied", "Attempts that were refused.", offsetof(struct counters, denied)},
        {"audited", "Attempts that would have been refused.", offsetof(struct counters, audited)},
        {"dropped", "Events that came faster than they could be logged.", offsetof(struct counters, dropped)},
    };
    add_gauge(out, "ready", ready, "1 when a real refusal was seen and the selected workloads are guarded.");
    add_gauge(out, "config_current", rules->loaded && !rules->watcher.last_error,
              "1 when the newest config is in force.");
    add_gauge(out, "guarded_cgroups", reconciler->guarded_count, "Pods and cgroups that a rule selects.");
    if (pods->path) {
        add_gauge(out, "kubernetes_connected", pods->objects && !pods->last_error,
                  "1 while the API server answers.");
        add_gauge(out, "unidentified_pods", reconciler->unidentified_count,
                  "Pods that the API server has not named yet.");
        add_gauge(out, "exposed_pods", reconciler->exposed_count,
                  "Selected pods that hold a listed variable.");
    }

    AUTO(pins_close) Pins pins = PINS_CLOSED;
    (void)pins_open_maps(&pins); /* reading the counters needs no lock */
    ARRAY_EACH(counter, COUNTERS) {
        buffer_format(out, "# HELP credguard_%s_total %s\n# TYPE credguard_%s_total counter\n", counter->name,
                      counter->help, counter->name);
        VEC_EACH(rule, &rules->config.rules)
            add_counter(out, &pins, counter->name, counter->offset, rule->name);
        add_counter(out, &pins, counter->name, counter->offset, POD_DEFAULT_RULE);
    }
}
