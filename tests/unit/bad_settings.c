#include "fixture.h"

POLICY_SUITE(bad_settings);

#define USER_FILE "~/.claude/settings.json"

Test(bad_settings, bom_crlf_and_escapes_do_not_change_the_rules)
{
    static const char *const VARIANTS[] = {
        "\xef\xbb\xbf{'sandbox': {'filesystem': {'denyRead': ['~/caf\xc3\xa9']}}}",
        "{\r\n\t'sandbox': {'filesystem':\r\n{'denyRead': ['~/caf\\u00e9']}}\r\n}\r\n\r\n",
        "{'model': 1, 'sandbox': {'network': null, 'filesystem': {'denyRead': ['~\\/caf\xc3\xa9/']}}}",
    };
    ARRAY_EACH(text, VARIANTS) {
        put(USER_FILE, *text);
        cr_assert_eq(get_access(loaded(), "~/caf\xc3\xa9"), ACCESS_NONE, "%s", *text);
        cr_assert_eq(test_diagnostics.warnings.len, 0);
    }
}

Test(bad_settings, empty_or_symlinked_file_is_accepted)
{
    put(USER_FILE, " \n");
    put("~/dotfiles/settings.json", "{'sandbox': {'filesystem': {'denyRead': ['~/a']}}}");
    put(".claude/other", "");
    cr_assert_eq(symlink(at("~/dotfiles/settings.json"), at(".claude/settings.json")), 0);
    cr_assert_eq(get_access(loaded(), "~/a"), ACCESS_NONE);
}

Test(bad_settings, each_error_names_its_file_and_position)
{
    static const char *const CASES[][2] = {
        {"{\n  // why\n}", ":2:3: comments"},
        {"{'a': [1,\n]}", ":1:9: trailing commas"},
        {"{'a': 1,\n 'a': 2}", ":2:2: duplicate key \"a\""},
        {"{'a': 'x\\u0000y'}", ":1:9: a string holds a NUL"},
        {"{'a': 'C:\\Users'}", ":1:10: unknown escape"},
        {"{'a': 'caf\xe9'}", ":1:11: this is not UTF-8"},
        {"\xff\xfe{", ":1:1: this is UTF-16"},
        {"{'a': 1 'b': 2}", ":1:9: not valid JSON"},
        {"{'a': {}", "ends too early"},
        {"{} {}", ":1:4: not valid JSON"},
        {"[]", ":1:1: the file must be an object"},
        {"{'sandbox': {'filesystem': {'denyRead': '~/a'}}}", ":1:41: denyRead must be a list of strings"},
        {"{'sandbox': {'filesystem': {'denyread': []}}}", "did you mean \"denyRead\"?"},
        {"{'sandbox': {'filesystem': {'denyRead': ['~/key[[:digit:]]']}}}", "cannot contain a class"},
        {"{'sandbox': {'filesystem': {'denyRead': ['~/key[!a[=e=]]']}}}", "cannot contain a class"},
        {"{'Sandbox': {}}", "did you mean \"sandbox\"?"},
        {"{'credentials': {}}", "belongs at sandbox.credentials"},
        {"{'sandbox': {'credentials': {'vault': 1}}}", "unknown key \"vault\" in credentials"},
        {"{'sandbox': {'credentials': {'envVars': [{'name': 'A'}]}}}", "needs \"mode\""},
        {"{'sandbox': {'credentials': {'envVars': [{'name': 'A', 'mode': 'Deny'}]}}}", "mode must be"},
        {"{'sandbox': {'credentials': {'envVars': [{'injectHost': []}]}}}", "did you mean \"injectHosts\"?"},
        {"{'sandbox': {'filesystem': {'denyRead': ['$XDG_DATA_HOME/x']}}}", "only a leading $HOME"},
        {"{'sandbox': {'filesystem': {'denyRead': ['*.{pem,key}']}}}", "{a,b} is not expanded"},
        {"{'sandbox': {'network': {'deniedDomains': ['https://a.com']}}}", "no scheme"},
        {"{'sandbox': {'credentials': {'envVars': [{'name': 'A\\u200b', 'mode': 'deny'}]}}}",
         "not the exact name"},
        {"{'permissions': {'deny': ['read(~/a)']}}", "not of the form Read(...)"},
    };
    ARRAY_EACH(row, CASES) {
        put(USER_FILE, (*row)[0]);
        const char *error = get_load_error();
        ASSERT_CONTAINS(error, (*row)[1]);
        ASSERT_CONTAINS(error, at(USER_FILE));
    }
}

Test(bad_settings, unknown_key_warns_and_unused_key_does_not)
{
    given(SCOPE_USER, "'excludedCommands': ['gh'], 'network': {'allowLocalBinding': true}, 'colour': 1");
    loaded();
    cr_assert(has_warning("unknown key \"colour\""));
    cr_assert_eq(test_diagnostics.warnings.len, 1);
}

Test(bad_settings, remedy_is_recorded_apart_from_the_problem)
{
    given(SCOPE_USER, "'colour': 1, 'filesystem': {'allowWrit': []}");
    loaded();
    cr_assert_eq(test_diagnostics.remedies.len, 1);
    const Remedy *remedy = test_diagnostics.remedies.items;
    cr_assert_str_eq(remedy->text, "did you mean \"allowWrite\"?");
    cr_assert_eq(remedy->note_index, 1);
    cr_assert_str_eq(test_diagnostics.warnings.items[1] + remedy->problem_length,
                     "; did you mean \"allowWrite\"?");
}

Test(bad_settings, a_file_past_a_limit_is_refused)
{
    AUTO(free) char *text = check_alloc(calloc(1, 9 * MIB));
    put(USER_FILE, memset(text, '[', 100000));
    const char *error = get_load_error();
    ASSERT_CONTAINS(error, "nested more than 64 deep");
    put(USER_FILE, memset(text, ' ', 9 * MIB - 1));
    error = get_load_error();
    ASSERT_CONTAINS(error, "8 MiB at most");
}
