#include "base/text.h"
#include "cli/commands.h"
#include "guard/daemon_control.h"
#include "guard/recursion_misses.h"
#include "guard/session_record.h"
#include "loader/health.h"
#include "loader/policy_map.h"
#include "supervisor/client.h"

static const char *get_supervisor_state(const char *name)
{
    if (!name)
        return "none";
    AUTO(close) int channel = supervisor_connect(name);
    return channel >= 0 ? "running" : "stopped";
}

static void add_session(cJSON *list, const Pins *pins, uint64_t id)
{
    AUTO(record_clear) Record record = {};
    bool is_rule = id & RULE_ID_BIT; /* its record can be missing */
    AUTO(close) int directory = is_rule ? -1 : cgroup_open(id);
    struct session session;
    if (directory == -ESTALE || policy_map_lookup(pins, id, &session) < 0 || session.slot >= MAX_SESSIONS)
        return;
    (void)record_load(id, &record);
    const struct counters *counters = &pins->shared->counters[session.slot];
    cJSON *entry = check_alloc(cJSON_CreateObject());
    cJSON_AddItemToArray(list, entry);
    json_add_text(entry, "session", record.name ? record.name : "unknown");
    json_add_text(entry, "cgroup", record.cgroup ? record.cgroup : "unknown");
    json_add_text(entry, "rule", is_rule ? record.name : record.rule);
    json_add_text(entry, "mode", session.mode & MODE_ENFORCED ? "enforce" : "audit");
    if (session.mode & MODE_SHARED_POLICY)
        return; /* its rule has the counters */
    json_add_text(entry, "project", is_rule ? NULL : record.project);
    check_alloc(cJSON_AddNumberToObject(entry, "denied", (double)counters->denied));
    check_alloc(cJSON_AddNumberToObject(entry, "audited", (double)counters->audited));
    check_alloc(cJSON_AddNumberToObject(entry, "dropped", (double)counters->dropped));
    json_add_text(entry, "problem", record.last_error);
    json_add_text(entry, "proxy", get_supervisor_state(record.proxy));
}

static void print_table(const cJSON *report)
{
    const cJSON *sessions = json_get(report, "sessions"), *entry;
    print_line(stdout, "The daemon is %s.",
               cJSON_IsTrue(json_get(report, "daemon")) ? "running" : "not running");
    if (!sessions->child) {
        print_line(stdout, "No cgroup is guarded.");
        return;
    }
    printf("\n%-8s %9s %9s %9s  %s\n", "MODE", "DENIED", "AUDITED", "DROPPED", "CGROUP");
    cJSON_ArrayForEach(entry, sessions) {
        const char *mode = json_text(entry, "mode"), *rule = json_text(entry, "rule");
        if (json_get(entry, "denied"))
            print_line(stdout, "%-8s %9.0f %9.0f %9.0f  %s%s", mode, json_get(entry, "denied")->valuedouble,
                       json_get(entry, "audited")->valuedouble, json_get(entry, "dropped")->valuedouble,
                       rule ? "all under the rule " : "", rule ? rule : json_text(entry, "cgroup"));
        else
            print_line(stdout, "%-8s %9s %9s %9s  %s, under %s", mode, "-", "-", "-",
                       json_text(entry, "session"), rule ? rule : "unknown");
    }
}

/* Adds a warning for each problem in `report`, and returns whether there is any. */
static bool warn_about_problems(const cJSON *report, Diagnostics *diagnostics)
{
    const cJSON *sessions = json_get(report, "sessions"), *entry;
    cJSON_ArrayForEach(entry, sessions) {
        if (json_text(entry, "problem"))
            diagnostics_add_warning(diagnostics, "%s keeps its last good policy: %s",
                                    json_text(entry, "cgroup"), json_text(entry, "problem"));
        if (json_text(entry, "proxy") && streq(json_text(entry, "proxy"), "stopped"))
            diagnostics_add_warning(
                diagnostics, "the proxy of %s has stopped, so what it carried is refused; attach again",
                json_text(entry, "cgroup"));
    }
    if (json_text(report, "guard_problem"))
        diagnostics_add_warning(diagnostics, "%s", json_text(report, "guard_problem"));
    if (json_text(report, "config_problem"))
        diagnostics_add_warning(diagnostics, "the daemon's newest config is not in force: %s",
                                json_text(report, "config_problem"));
    if (sessions->child && !cJSON_IsTrue(json_get(report, "daemon")))
        diagnostics_add_warning(diagnostics,
                                "policies hold, but do not follow their settings; start `credguard daemon`");
    return diagnostics->warnings.len > 0;
}

static void add_guard_problem(cJSON *report)
{
    AUTO(diagnostics_clear) Diagnostics preemption = {};
    AUTO(free) char *misses = health_describe_misses();
    if (misses)
        misses_log_new();
    else
        (void)health_check_preemption(&preemption);
    json_add_text(report, "guard_problem", misses ? misses : preemption.error);
}

int command_status(Options *options, Diagnostics *diagnostics)
{
    AUTO(pins_close) Pins pins = PINS_CLOSED;
    AUTO(vec_free) CgroupIds ids = {};
    if (pins_open(false, diagnostics, &pins) < 0)
        return EXIT_FAILURE;
    AUTO(cJSON_Delete) cJSON *report = check_alloc(cJSON_CreateObject());
    check_alloc(cJSON_AddBoolToObject(report, "daemon", daemon_find_pid() >= 0));
    AUTO(free) char *config_error = daemon_read_config_error();
    json_add_text(report, "config_problem", config_error);
    add_guard_problem(report);
    cJSON *list = check_alloc(cJSON_AddArrayToObject(report, "sessions"));
    policy_map_list(&pins, &ids);
    VEC_EACH(id, &ids)
        add_session(list, &pins, *id);
    pins_close(&pins);

    print_report(report, options->json ? NULL : print_table);
    return warn_about_problems(report, diagnostics) ? EXIT_FINDINGS : EXIT_SUCCESS;
}
