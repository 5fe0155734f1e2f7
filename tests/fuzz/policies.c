#include <fnmatch.h>

#include "fuzz.h"

static Access get_access(const Policy *policy, const char *path)
{
    PathMatch match;
    rule_tree_match(&policy->paths, path, &match);
    return path_access(&match);
}

/* Whatever a repository says, it opens nothing that the user has closed. */
static void check_untrusted(const Policy *policy)
{
    const Credential *token = credentials_find_variable(&policy->credentials, bytes_from_string("TOKEN"));
    AUTO(vec_free) DomainList hosts = {};
    injection_hosts(&token->injection, &policy->network, &hosts);
    VEC_EACH(host, &hosts)
        assert(host->source.scope == SCOPE_USER);
    VEC_EACH(rule, &policy->credentials.rules)
        assert(!rule->masked || (rule == token && !rule->injection.anywhere_in));
    assert(get_access(policy, "/etc/secret/below") == ACCESS_NONE &&
           get_access(policy, "/nowhere/home") != ACCESS_WRITE);
    assert(!network_check_host(&policy->network, &(Host){.name = "no.a.com", .port = 443}).allowed);
    assert(!network_allows_socket(&policy->network, "/run/docker.sock"));
}

void fuzz_settings(Bytes input)
{
    Scope scope = (Scope)(take_choice(&input) % SCOPE_USER);
    AUTO(policy_free) Policy *policy = policy_with(scope, input);
    assert(!policy || get_access(policy, "/key") == ACCESS_NONE);
    if (policy && !scope_is_trusted(scope))
        check_untrusted(policy);
}

/* Lines: patterns, and last a path. A path's own escaped pattern denies it, and so do plain ones that libc
 * matches. */
void fuzz_globs(Bytes input)
{
    AUTO(rule_tree_clear) PathRuleTree paths;
    AUTO(diagnostics_clear) Diagnostics diagnostics = {};
    const char *last = strrchr(input.data, '\n');
    AUTO(free) char *path = xasprintf("/%s", last ? last + 1 : "");
    bool plain_path = !strchr(path + 1, '/') && path[1] && strlen(path) < 200, denied = false;
    for (const char *at = path; *at; at++)
        plain_path &= *at > 0;
    rule_tree_init(&paths);
    for (Bytes rest = {input.data, last ? (size_t)(last - input.data) : 0}; rest.len > 0;) {
        Bytes line = bytes_split_next(&rest, '\n');
        AUTO(free) char *pattern = xasprintf("/%.*s", (int)line.len, line.data);
        if (rule_tree_add(&paths,
                          (PathRule){.effect = PATH_DENY_READ, .pattern = pattern, .source.file = "input"},
                          &diagnostics) >= 0)
            denied |= plain_path && !strpbrk(pattern, "[\\") && fnmatch(pattern, path, FNM_PATHNAME) == 0;
    }
    PathMatch match;
    rule_tree_match(&paths, path, &match);
    assert(!denied || path_access(&match) == ACCESS_NONE);
    if (rule_tree_add_literal(&paths,
                              (PathRule){.effect = PATH_CREDENTIAL, .pattern = path, .source.file = "input"},
                              &diagnostics) < 0)
        return;
    rule_tree_match(&paths, path, &match);
    assert(path_access(&match) == ACCESS_NONE);
}

/* Two rules and a host. A host has one spelling, and a rule that covers another matches all of its hosts. */
void fuzz_domains(Bytes input)
{
    AUTO(free) char *first = bytes_copy(bytes_split_next(&input, '\n'));
    AUTO(free) char *second = bytes_copy(bytes_split_next(&input, '\n'));
    DomainRule wide, narrow;
    Host host, again;
    bool has_rules = !domain_rule_parse(first, (SourceLocation){}, &wide) &&
                     !domain_rule_parse(second, (SourceLocation){}, &narrow);
    if (!host_parse(input, &host))
        return;
    AUTO(free) char *text = host_text(&host);
    assert(host_parse(bytes_from_string(text), &again) && streq(again.name, host.name) &&
           again.port == host.port);
    host.port = 0;
    assert(!has_rules || !domain_rule_covers(&wide, &narrow) || !domain_rule_matches(&narrow, &host) ||
           domain_rule_matches(&wide, &host));
}
