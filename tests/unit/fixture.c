#include "fixture.h"

#include "base/path.h"
#include "os/file.h"
#include "policy/load.h"

Diagnostics test_diagnostics;
static char test_root[] = "/tmp/credguard-unit-XXXXXX";
static Strings strings;
static PolicyOptions options;
static Policy *policy;

void fixture_start(void)
{
    cr_assert_not_null(mkdtemp(test_root));
    clearenv();
    setenv("HOME", at("~/"), 1);
    options = (PolicyOptions){.project = at("."), .managed_directory = at("~/../managed")};
    put("README", "");
}

void fixture_end(void)
{
    policy_free(policy);
    diagnostics_clear(&test_diagnostics);
    strings_clear(&options.settings);
    strings_clear(&strings);
    tree_remove(test_root);
}

const char *at(const char *path)
{
    const char *in_home = skip_prefix(path, "~/");
    AUTO(free) char *base = path_join(test_root, in_home ? "home" : "home/project");
    return strings_append_owned(&strings, path_join(base, in_home ? in_home : path));
}

void put(const char *path, const char *text)
{
    AUTO(free) char *absolute_path = xstrdup(at(path));
    for (char *slash = absolute_path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(absolute_path, 0755);
    }
    AUTO(free) char *content = xstrdup(text);
    for (char *quote = content; (quote = strchr(quote, '\''));)
        *quote = '"';
    unlink(absolute_path);
    cr_assert_eq(file_create(AT_FDCWD, absolute_path, 0644, bytes_from_string(content)), 0);
}

void given(Scope scope, const char *members)
{
    static const char *const FILES[] = {
        [SCOPE_MANAGED] = "~/../managed/managed-settings.json",
        [SCOPE_FLAG] = "~/flag.json",
        [SCOPE_LOCAL] = ".claude/settings.local.json",
        [SCOPE_PROJECT] = ".claude/settings.json",
        [SCOPE_USER] = "~/.claude/settings.json",
    };
    AUTO(free) char *text = xasprintf("{'sandbox': {%s}}", members);
    put(FILES[scope], text);
    if (scope == SCOPE_FLAG)
        strings_add_unique(&options.settings, at(FILES[scope]));
}

static int reload_policy(void)
{
    policy_free(TAKE(policy));
    diagnostics_clear(&test_diagnostics);
    return policy_load(&options, &test_diagnostics, &policy);
}

const Policy *loaded(void)
{
    int r = reload_policy();
    cr_assert_eq(r, 0, "%s", test_diagnostics.error);
    return policy;
}

const char *get_load_error(void)
{
    cr_assert_lt(reload_policy(), 0);
    return test_diagnostics.error;
}

bool has_warning(const char *fragment)
{
    VEC_EACH(note, &test_diagnostics.warnings)
        if (strstr(*note, fragment))
            return true;
    return false;
}

Access get_access(const Policy *tested_policy, const char *path)
{
    PathMatch match;
    rule_tree_match(&tested_policy->paths, at(path), &match);
    return path_access(&match);
}

Host parse_host(const char *text)
{
    Host host;
    cr_assert(host_parse(bytes_from_string(text), &host), "%s", text);
    return host;
}
