#include "fixture.h"

#include "os/file.h"
#include "policy/load.h"
#include "session/profile_setup.h"

POLICY_SUITE(path_rules);

static void write_path_list(Scope scope, const char *list, const char *entry)
{
    AUTO(free) char *members = xasprintf("'filesystem': {'%s': ['%s']}", list, entry);
    given(scope, members);
}

Test(path_rules, filesystem_path_syntax)
{
    static const char *const CASES[][3] = {
        /* the entry, a path that it denies, and one that it does not */
        {"/srv/x", "/srv/x/y", "srv/x"},
        {"//srv/x/", "/srv/x", "/srv/xy"},
        {"~/x/**", "~/x", "x"},
        {"$HOME/x", "~/x", "x"},
        {"${HOME}/x", "~/x", "x"},
        {"~root/x", "/root/x", "~/x"},
        {"./x", "x", "a/x"},
        {"x", "~/.claude/x", "~/x"},
        {"${projectDir}/x", "x", "~/.claude/x"},
        {"../x", "~/x", "x"},
        {"*", ".hidden", "~/other"},
        {"**/x", "a/.b/x", "~/x"},
        {"a/**/x", "a/x", "b/x"},
        {"[a-c]?", "b\xc3\xa9", "d1"},
        {"[!a]", "b", "a"},
        {"app/[id]", "app/[id]", "app/x"},
    };
    ARRAY_EACH(row, CASES) {
        write_path_list(SCOPE_USER, "denyRead", (*row)[0]);
        const Policy *policy = loaded();
        cr_assert_eq(get_access(policy, (*row)[1]), ACCESS_NONE, "%s", (*row)[0]);
        cr_assert_neq(get_access(policy, (*row)[2]), ACCESS_NONE, "%s", (*row)[0]);
    }
}

Test(path_rules, environment_option_replaces_process_environment)
{
    write_path_list(SCOPE_USER, "denyRead", "~/secret");
    AUTO(free) char *home_entry = xasprintf("HOME=%s", at("~/"));
    setenv("HOME", "/nonexistent", 1);
    setenv("CLAUDE_CONFIG_DIR", "/nonexistent", 1);
    setenv("SUDO_USER", "no-such-user", 1);
    PolicyOptions options = {.project = at("."),
                             .managed_directory = at("~/../managed"),
                             .environment = (char *[]){home_entry, nullptr}};
    AUTO(policy_free) Policy *policy = nullptr;
    cr_assert_eq(policy_load(&options, &test_diagnostics, &policy), 0, "%s", test_diagnostics.error);
    cr_assert_eq(get_access(policy, "~/secret"), ACCESS_NONE);
}

Test(path_rules, permission_path_syntax)
{
    put(".claude/settings.json",
        "{'permissions': {'deny': ['Read(/a)', 'Read(//b)', 'Read(.env)', 'Edit(./c)']}}");
    put("~/.claude/settings.json",
        "{'permissions': {'deny': ['Read(/d)', 'Bash(rm *)'], 'allow': ['Edit(~/e)']}}");
    const Policy *policy = loaded();
    static const char *const DENIED[] = {"a", "/a", "/b", "x/y/.env", "~/.claude/d", "/d"};
    ARRAY_EACH(path, DENIED)
        cr_assert_eq(get_access(policy, *path), ACCESS_NONE, "%s", *path);
    cr_assert_eq(get_access(policy, "b"), ACCESS_WRITE);
    cr_assert_eq(get_access(policy, "c"), ACCESS_READ);
    cr_assert_eq(get_access(policy, "~/e/f"), ACCESS_WRITE);
}

Test(path_rules, the_more_specific_wins_and_allow_wins_a_tie)
{
    given(SCOPE_USER,
          "'filesystem': {'allowRead': ['~/a/b', '~/tie'], 'denyRead': ['~/a/b/c', '~/a', '~/tie']}");
    const Policy *policy = loaded();
    cr_assert_eq(get_access(policy, "~/a/x"), ACCESS_NONE);
    cr_assert_eq(get_access(policy, "~/a/b/x"), ACCESS_READ);
    cr_assert_eq(get_access(policy, "~/a/b/c/x"), ACCESS_NONE);
    cr_assert_eq(get_access(policy, "~/tie"), ACCESS_READ);
}

Test(path_rules, allow_overrides_deny_by_scope)
{
    static const Scope SCOPES[] = {SCOPE_MANAGED, SCOPE_FLAG, SCOPE_LOCAL, SCOPE_PROJECT, SCOPE_USER};
    ARRAY_EACH(deny_scope, SCOPES) {
        ARRAY_EACH(allow_scope, SCOPES) {
            ARRAY_EACH(scope, SCOPES)
                given(*scope, "");
            write_path_list(*deny_scope, "denyRead", "~/a");
            write_path_list(*allow_scope, "allowRead", "~/a/b");
            bool is_overridden = *deny_scope == SCOPE_MANAGED
                                     ? *allow_scope == SCOPE_MANAGED
                                     : scope_is_trusted(*allow_scope) || !scope_is_trusted(*deny_scope);
            cr_assert_eq(get_access(loaded(), "~/a/b") != ACCESS_NONE, is_overridden, "%s over %s",
                         scope_name(*allow_scope), scope_name(*deny_scope));
        }
    }
}

Test(path_rules, no_allow_overrides_a_credential_deny)
{
    given(SCOPE_PROJECT, "'credentials': {'files': [{'path': '~/a', 'mode': 'deny'}]}");
    given(SCOPE_MANAGED, "'filesystem': {'disabled': true, 'allowRead': ['~/a/b']}");
    cr_assert_eq(get_access(loaded(), "~/a/b"), ACCESS_NONE);
}

Test(path_rules, disabled_drops_its_own_and_lower_scopes_only)
{
    write_path_list(SCOPE_MANAGED, "denyRead", "~/high");
    given(SCOPE_FLAG, "'filesystem': {'disabled': true, 'denyRead': ['~/own']}");
    write_path_list(SCOPE_USER, "denyRead", "~/low");
    const Policy *policy = loaded();
    cr_assert_eq(get_access(policy, "~/high"), ACCESS_NONE);
    cr_assert_eq(get_access(policy, "~/own"), ACCESS_READ);
    cr_assert_eq(get_access(policy, "~/low"), ACCESS_READ);
    cr_assert(has_warning("sets filesystem.disabled"));
}

Test(path_rules, managed_read_paths_only)
{
    put("~/../managed/managed-settings.d/10.json",
        "{'sandbox': {'filesystem': {'allowManagedReadPathsOnly': true}}}");
    given(SCOPE_USER, "'filesystem': {'denyRead': ['~/a'], 'allowRead': ['~/a/b']}");
    cr_assert_eq(get_access(loaded(), "~/a/b"), ACCESS_NONE);
}

Test(path_rules, only_trusted_scopes_override_the_preset)
{
    write_path_list(SCOPE_PROJECT, "allowRead", "~/.kube");
    write_path_list(SCOPE_USER, "allowRead", "~/.netrc");
    cr_assert_eq(get_access(loaded(), "~/.kube/config"), ACCESS_NONE);
    cr_assert_eq(get_access(loaded(), "~/.netrc"), ACCESS_READ);
    given(SCOPE_USER, "'credentials': {'preset': 'none'}");
    cr_assert_eq(get_access(loaded(), "~/.aws/credentials"), ACCESS_READ);
}

Test(path_rules, the_preset_follows_a_store_that_a_variable_moves)
{
    AUTO(free) char *list = xasprintf("%s:%s", at("~/one"), at("~/two"));
    setenv("KUBECONFIG", list, 1);
    setenv("XDG_CONFIG_HOME", at("~/xdg"), 1);
    const Policy *policy = loaded();
    cr_assert_eq(get_access(policy, "~/two"), ACCESS_NONE);
    cr_assert_eq(get_access(policy, "~/xdg/gcloud/db"), ACCESS_NONE);
    cr_assert_eq(get_access(policy, "~/xdg/editor"), ACCESS_READ);
}

Test(path_rules, profile_files_are_created_only_by_profile_setup)
{
    PolicyOptions options = {.project = at(".")};
    AUTO(strings_clear) Strings names = {};
    AUTO(profile_requirements_clear) ProfileRequirements requirements = {};
    strings_add_unique(&names, "claude");
    cr_assert_eq(profiles_add(&names, &options, &test_diagnostics, &requirements), 0, "%s",
                 test_diagnostics.error);
    strings_clear(&options.profile_texts);
    cr_assert_eq(entry_type(AT_FDCWD, at("~/.claude")), -ENOENT);
    profile_setup_create_files(&requirements);
    cr_assert_eq(entry_type(AT_FDCWD, at("~/.claude")), DT_DIR);
}

Test(path_rules, local_settings_are_also_read_at_the_git_root)
{
    put("~/.git/HEAD", "ref: refs/heads/main\n");
    put("~/.claude/settings.local.json", "{'sandbox': {'filesystem': {'denyRead': ['~/a']}}}");
    cr_assert_eq(get_access(loaded(), "~/a"), ACCESS_NONE);
}

Test(path_rules, the_user_s_settings_can_be_moved)
{
    setenv("CLAUDE_CONFIG_DIR", at("~/elsewhere"), 1);
    put("~/elsewhere/settings.json",
        "{'sandbox': {'filesystem': {'denyRead': ['~/a'], 'allowWrite': ['~']}}}");
    const Policy *policy = loaded();
    cr_assert_eq(get_access(policy, "~/a"), ACCESS_NONE);
    cr_assert_eq(get_access(policy, "~/elsewhere/settings.json"), ACCESS_READ);
    cr_assert_eq(get_access(policy, "~/elsewhere/notes"), ACCESS_WRITE);
}

Test(path_rules, an_allow_does_not_follow_a_link_that_a_session_could_create)
{
    put("~/private/key", "");
    cr_assert_eq(symlink(at("~/private/key"), at("docs")), 0);
    given(SCOPE_USER, "'filesystem': {'denyRead': ['~/private'], 'allowRead': ['docs']}");
    cr_assert_eq(get_access(loaded(), "~/private/key"), ACCESS_NONE);
}

static Access get_tree_access(const PathRuleTree *paths, const char *path)
{
    PathMatch match;
    rule_tree_match(paths, path, &match);
    return path_access(&match);
}

static void add_deny(PathRuleTree *paths, const char *pattern)
{
    PathRule rule = {.effect = PATH_CREDENTIAL, .pattern = pattern, .source = SOURCE_BUILT_IN};
    cr_assert_eq(rule_tree_add(paths, rule, &(Diagnostics){}), 1);
}

Test(path_rules, rules_added_to_a_copy_leave_its_source_unchanged)
{
    const unsigned effect_sets[] = {EFFECTS_ALL, EFFECTS_DENY};
    const char *const added[] = {"/a/new", "/a/b.pem", "/a/b/other", "/c"};
    AUTO(rule_tree_clear) PathRuleTree source;
    rule_tree_init(&source);
    add_deny(&source, "/a/b/old");
    add_deny(&source, "/a/*.key");
    ARRAY_EACH(effects, effect_sets) {
        AUTO(rule_tree_clear) PathRuleTree copy;
        cr_assert_eq(rule_tree_copy(&source, *effects, &(Diagnostics){}, &copy), 0);
        add_deny(&copy, "/a/new");
        add_deny(&copy, "/a/*.pem");
        add_deny(&copy, "/a/b");
        add_deny(&copy, "/c");
        cr_assert_eq(get_tree_access(&copy, "/a/x.key"), ACCESS_NONE);
        cr_assert(rule_tree_contain(&copy, &source.rules.items[0]));
        ARRAY_EACH(path, added) {
            cr_assert_eq(get_tree_access(&copy, *path), ACCESS_NONE, "%s", *path);
            cr_assert_neq(get_tree_access(&source, *path), ACCESS_NONE, "%s", *path);
        }
    }
}
