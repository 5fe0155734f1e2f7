#include "policy/workload.h"

#include "base/path.h"

bool workload_home_accepts(const char *home, const char *pattern)
{
    static const char *const SHARED[] = {
        "/",    "/etc", "/home",      "/opt", "/run",     "/run/dbus", "/run/systemd",  "/srv",
        "/tmp", "/usr", "/usr/local", "/var", "/var/lib", "/var/run",  "/var/run/dbus", "/var/tmp"};
    ARRAY_EACH(directory, SHARED) {
        if (streq(home, *directory)) {
            const char *relative = path_strip_prefix(pattern, home);
            return relative && relative[0] == '.';
        }
    }
    return true;
}

/* Nearly every image has /var/run as a link to /run. */
static int add_run_aliases(PathRuleTree *paths, Diagnostics *diagnostics)
{
    for (size_t i = 0, count = paths->rules.len; i < count; i++) {
        PathRule rule = paths->rules.items[i];
        const char *rest = path_strip_prefix(rule.pattern, "/var/run");
        if (!rest)
            continue;
        AUTO(free) char *alias = path_join("/run", rest);
        rule.via = "/var/run";
        rule.pattern = alias;
        TRY(rule_tree_add(paths, rule, diagnostics));
    }
    return 0;
}

/* In a Kubernetes Secret volume, NAME is a link to ..data/NAME, which resolves to ..TIMESTAMP/NAME. Any
 * directory of a pattern can be such a volume. */
static int add_volume_aliases(PathRuleTree *paths, Diagnostics *diagnostics)
{
    for (size_t i = 0, count = paths->rules.len; i < count; i++) {
        PathRule rule = paths->rules.items[i];
        const char *pattern = rule.pattern;
        if (!(EFFECT(rule.effect) & (EFFECTS_HIDE | EFFECT(PATH_ALLOW_READ))))
            continue;
        for (const char *slash = pattern; (slash = strchr(slash + 1, '/'));) {
            if (bytes_has_suffix_nocase((Bytes){pattern, (size_t)(slash - pattern)}, "/**") ||
                skip_prefix(slash, "/**/"))
                continue;
            AUTO(free) char *alias = xasprintf("%.*s/..*%s", (int)(slash - pattern), pattern, slash);
            rule.pattern = alias;
            TRY(rule_tree_add(paths, rule, diagnostics));
        }
    }
    return 0;
}

int workload_add_aliases(Workload workload, PathRuleTree *paths, Diagnostics *diagnostics)
{
    paths->skips_root_globstar = true; /* every relative deny starts with the project, a globstar */
    TRY(add_run_aliases(paths, diagnostics));
    if (workload == WORKLOAD_PODS)
        TRY(add_volume_aliases(paths, diagnostics));
    return 0;
}
