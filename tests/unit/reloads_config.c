/* Reloads of the fleet's config. */
#include "reconciler_fakes.h"

#define GOOD_CONFIG "[" RULE("good", "enforce", "'labels': {'role': 'agent'}") "]"
#define NEXT_RULE RULE("next", "enforce", "'cgroup': '/jobs/*'")

TestSuite(config_reloads, .init = start_daemon_fixture, .fini = end_daemon_fixture);

static bool has_error_to_print;

/* Reloads as the daemon does when the deadline is reached. */
static int reload_config(void)
{
    AUTO(diagnostics_clear) Diagnostics diagnostics = {};
    rules.watcher.deadline_ms = 0;
    int r = rule_set_reload(&rules, &diagnostics);
    rule_set_finish_reload(&rules, r, &diagnostics);
    has_error_to_print = diagnostics.error;
    return r;
}

static int on_inotify_event(void *watcher, const struct inotify_event *event)
{
    policy_watcher_handle_event(watcher, event);
    return 0;
}

static bool is_reload_scheduled(void)
{
    while (is_readable(rules.watcher.paths.inotify))
        inotify_each(rules.watcher.paths.inotify, on_inotify_event, &rules.watcher);
    return rules.watcher.deadline_ms != 0;
}

static void restart_daemon(void)
{
    config_clear(&rules.config);
    rules.config = (FleetConfig){};
    rules.loaded = rules.has_pod_default = false;
}

Test(config_reloads, invalid_config_keeps_the_last_good_one)
{
    static const char *const CONFIGS[] = {
        "",
        "[" NEXT_RULE,
        "[" NEXT_RULE "," NEXT_RULE "]",
        "[" NEXT_RULE "," RULE("bad name", "audit", "'cgroup': '/a'") "]",
        "[" NEXT_RULE "," RULE("bad", "enfroce", "'cgroup': '/a'") "]",
        "[" NEXT_RULE ", {'name': 'bad', 'mode': 'audit', 'settings': 'absent', 'select': {'cgroup': '/a'}}]",
    };
    load_config(GOOD_CONFIG);
    strings_clear(&fake->started_policies);
    ARRAY_EACH(config, CONFIGS) {
        put("config.json", *config);
        cr_assert_eq(reload_config(), -EINVAL, "%s", *config);
        cr_assert_str_eq(rules.config.rules.items[0].name, "good");
        cr_assert_eq(fake->started_policies.len, 0);
    }
    load_config("[" NEXT_RULE "]");
    cr_assert_str_eq(rules.config.rules.items[0].name, "next");
}

Test(config_reloads, blank_settings_keep_the_last_good_policy)
{
    load_config(GOOD_CONFIG);
    strings_clear(&fake->started_policies);
    put("settings.json", "\n");
    cr_assert_eq(reload_config(), -EINVAL);
    cr_assert_eq(fake->started_policies.len, 0);
}

Test(config_reloads, kernel_failure_is_retried_with_backoff)
{
    load_config(GOOD_CONFIG);
    put("config.json", "[" NEXT_RULE "]");
    fake->start_error = -ENOMEM;
    cr_assert_eq(reload_config(), -EIO);
    cr_assert_str_eq(rules.config.rules.items[0].name, "good");
    cr_assert_eq(rules.watcher.deadline_ms, fake->now_ms + 500);
    cr_assert_eq(reload_config(), -EIO);
    cr_assert_eq(rules.watcher.deadline_ms, fake->now_ms + 1000);
    fake->start_error = 0;
    cr_assert_eq(reload_config(), 0);
    cr_assert_eq(rules.watcher.deadline_ms, 0);
    cr_assert_null(rules.watcher.last_error);
}

Test(config_reloads, repeated_error_is_reported_once)
{
    load_config(GOOD_CONFIG);
    put("config.json", "{}");
    reload_config();
    cr_assert(has_error_to_print);
    reload_config();
    cr_assert_not(has_error_to_print);
    cr_assert_eq(count_events("config.json"), 1);
    put("config.json", "[1]");
    reload_config();
    cr_assert_eq(count_events("config.json"), 2);
}

Test(config_reloads, settings_change_schedules_a_reload)
{
    load_config(GOOD_CONFIG);
    put("unrelated.json", "{}");
    cr_assert_not(is_reload_scheduled());
    put("settings.json", "{}");
    cr_assert(is_reload_scheduled());
}

Test(config_reloads, invalid_first_config_is_watched)
{
    put("config.json", "{}");
    reload_config();
    rules.watcher.deadline_ms = 0;
    put("config.json", GOOD_CONFIG);
    cr_assert(is_reload_scheduled());
}

Test(config_reloads, restart_with_an_invalid_config_restores_the_last_good_one)
{
    load_config(GOOD_CONFIG);
    put("config.json", "{}");
    put("settings.json", "");
    restart_daemon();
    cr_assert_eq(rule_set_restore(&rules), 0);
    cr_assert_str_eq(rules.config.rules.items[0].name, "good");
    cr_assert(strings_contain(&rules.config.rules.items[0].variables, "API_KEY"));
    cr_assert(rules.has_pod_default);
}

Test(config_reloads, saved_config_is_not_restored_without_its_policies)
{
    load_config(GOOD_CONFIG);
    restart_daemon();
    fake->bindings.len = 0;
    cr_assert_eq(rule_set_restore(&rules), -ENOENT);
    cr_assert_not(rules.loaded);
}
