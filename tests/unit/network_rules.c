#include "fixture.h"

POLICY_SUITE(network_rules);

#define MASK(name, rest) "'credentials': {'envVars': [{'name': '" name "', 'mode': 'mask'" rest "}]}"

static bool is_host_allowed(const Policy *policy, const char *text)
{
    Host host = parse_host(text);
    return network_check_host(&policy->network, &host).allowed;
}

static bool receives_secret(const Policy *policy, const char *name, const char *text)
{
    const Credential *rule = credentials_find_variable(&policy->credentials, bytes_from_string(name));
    Host host = parse_host(text);
    return rule->masked && injection_reaches(&rule->injection, &policy->network, &host);
}

Test(network_rules, patterns)
{
    static const struct {
        const char *pattern, *host;
        bool matches;
    } ROWS[] = {
        {"A.com.", "a.COM:443", true},        {"a.com", "b.a.com", false},
        {"*.a.com", "c.b.a.com.", true},      {"*.a.com", "a.com", false},
        {"*.a.com", "evila.com", false},      {"a.com:22", "a.com:443", false},
        {"*", "10.0.0.1:80", true},           {"*:443", "a.com:80", false},
        {"10.0.0.1", "0xa.1", true},          {"10.0.0.1", "167772161", true},
        {"10.0.0.1", "[::ffff:a00:1]", true}, {"[2001:DB8::0:1]:80", "[2001:db8::1]:80", true},
    };
    ARRAY_EACH(row, ROWS) {
        DomainRule rule;
        Host host = parse_host(row->host);
        cr_assert_null(domain_rule_parse(row->pattern, (SourceLocation){}, &rule));
        cr_assert_eq(domain_rule_matches(&rule, &host), row->matches, "%s, %s", row->pattern, row->host);
    }
}

Test(network_rules, malformed_patterns)
{
    static const char *const MALFORMED[] = {
        "", "a..com", "a.*.com", "*a.com", "a.com:0", "a.com:65536", "*.0.0.1", "[a.com]", "a b"};
    ARRAY_EACH(text, MALFORMED)
        cr_assert_not_null(domain_rule_parse(*text, (SourceLocation){}, &(DomainRule){}), "%s", *text);
}

Test(network_rules, lists_are_merged_and_deny_overrides_allow)
{
    given(SCOPE_MANAGED, "'network': {'allowedDomains': ['*.a.com']}");
    put(".claude/settings.json",
        "{'permissions': {'allow': ['WebFetch(domain:b.com)'], 'deny': ['WebFetch(domain:x.a.com)']}}");
    const Policy *policy = loaded();
    cr_assert(is_host_allowed(policy, "y.a.com") && is_host_allowed(policy, "b.com"));
    cr_assert_not(is_host_allowed(policy, "x.a.com") || is_host_allowed(policy, "c.com"));
}

Test(network_rules, three_settings_ignore_a_repository_s_hosts)
{
    static const char *const RESTRICTIONS[] = {"'network': {'strictAllowlist': true}",
                                               "'allowUnsandboxedCommands': false",
                                               "'network': {'allowManagedDomainsOnly': true}"};
    given(SCOPE_PROJECT, "'network': {'allowedDomains': ['a.com']}");
    cr_assert(is_host_allowed(loaded(), "a.com"));
    ARRAY_EACH(members, RESTRICTIONS) {
        given(SCOPE_MANAGED, *members);
        cr_assert_not(is_host_allowed(loaded(), "a.com"));
        cr_assert(has_warning("ignored \"a.com\""));
    }
}

Test(network_rules, a_local_address_needs_a_trusted_rule_of_its_own)
{
    static const char *const LOCAL[] = {"127.0.0.1", "0.0.0.0", "169.254.169.254",
                                        "::1",       "fe80::1", "fd00:ec2::254"};
    Host name = parse_host("a.com:80");
    given(SCOPE_USER, "'network': {'allowedDomains': ['*', '127.0.0.2']}");
    given(SCOPE_PROJECT, "'network': {'allowedDomains': ['127.0.0.1', '169.254.169.254']}");
    const Network *network = &loaded()->network;
    ARRAY_EACH(text, LOCAL) {
        Host address = parse_host(*text);
        cr_assert_not(network_check_address(network, &name, &address.address, false).allowed, "%s", *text);
    }
    Host listed = parse_host("127.0.0.2");
    cr_assert(network_check_address(network, &name, &listed.address, true).allowed);
}

Test(network_rules, a_mask_without_hosts_reaches_trusted_allowed_domains_only)
{
    put("~/.claude/settings.json", "{'permissions': {'allow': ['WebFetch(domain:fetch.com)']}}");
    given(SCOPE_FLAG, "'network': {'tlsTerminate': {}, 'allowedDomains': ['a.com', '*']}, " MASK("T", ""));
    given(SCOPE_PROJECT,
          "'network': {'allowedDomains': ['repo.com']}, " MASK("T", ", 'injectHosts': ['repo.com']"));
    const Policy *policy = loaded();
    cr_assert(receives_secret(policy, "T", "a.com"));
    cr_assert_not(receives_secret(policy, "T", "repo.com") || receives_secret(policy, "T", "fetch.com") ||
                  receives_secret(policy, "T", "any.com"));
}

Test(network_rules, deny_overrides_mask_and_mask_overrides_the_preset)
{
    given(SCOPE_MANAGED,
          "'network': {'tlsTerminate': {}, 'allowedDomains': ['a.com']}, " MASK("GH_TOKEN", ""));
    cr_assert(receives_secret(loaded(), "GH_TOKEN", "a.com"));
    given(SCOPE_PROJECT, "'credentials': {'envVars': [{'name': 'GH_TOKEN', 'mode': 'deny'}]}");
    cr_assert_not(receives_secret(loaded(), "GH_TOKEN", "a.com"));
}

Test(network_rules, a_repository_s_mask_is_a_deny)
{
    given(SCOPE_USER, "'network': {'tlsTerminate': {}, 'allowedDomains': ['a.com']}");
    given(SCOPE_LOCAL, MASK("T", ""));
    cr_assert_not(credentials_find_variable(&loaded()->credentials, bytes_from_string("T"))->masked);
    cr_assert(has_warning("withheld T"));
}

Test(network_rules, bad_inject_hosts_are_errors)
{
    static const char *const CASES[][2] = {
        {"", "is empty"},
        {"'b.com'", "not covered"},
        {"'*'", "never a place"},
        {"'a.com:443'", "no ports"},
        {"'*.a.com'", "not covered"},
    };
    ARRAY_EACH(row, CASES) {
        AUTO(free)
        char *members = xasprintf(
            "'network': {'allowedDomains': ['a.com']}, " MASK("T", ", 'injectHosts': [%s]"), (*row)[0]);
        given(SCOPE_USER, members);
        const char *error = get_load_error();
        ASSERT_CONTAINS(error, (*row)[1]);
    }
}

Test(network_rules, the_scrub_variable_keeps_cloud_variables_denied_without_the_preset)
{
    given(SCOPE_USER, "'credentials': {'preset': 'none'}");
    cr_assert_null(credentials_find_variable(&loaded()->credentials, bytes_from_string("ANTHROPIC_API_KEY")));
    setenv("CLAUDE_CODE_SUBPROCESS_ENV_SCRUB", "1", 1);
    cr_assert_not_null(
        credentials_find_variable(&loaded()->credentials, bytes_from_string("ANTHROPIC_API_KEY")));
}
