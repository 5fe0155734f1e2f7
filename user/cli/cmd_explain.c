#include "analysis/verdict.h"
#include "base/text.h"
#include "cli/commands.h"
#include "masking/environment.h"
#include "os/file.h"
#include "os/mountinfo.h"
#include "sandbox/path_aliases.h"
#include "staging/names.h"

static void add_verdict(cJSON *report, const Policy *policy, const char *kind, const char *target,
                        Verdict verdict)
{
    static const char *const VERDICT_NAMES[] = {
        [STATE_EXPOSED] = "allow", [STATE_MASKED] = "mask", [STATE_DENIED] = "deny"};
    AUTO(free) char *source = verdict.source.file ? source_text(verdict.source) : NULL;
    json_add_text(report, "verdict", VERDICT_NAMES[verdict.state]);
    json_add_text(report, "kind", kind);
    json_add_text(report, "target", target);
    json_add_text(report, "rule", verdict.rule);
    json_add_text(report, "scope", source ? scope_name(verdict.source.scope) : NULL);
    json_add_text(report, "source", source ? source : "built in");
    if (verdict.mask)
        report_add_mask(report, verdict.mask, &policy->network);
}

static int explain_host(const Policy *policy, const char *text, cJSON *report, Diagnostics *diagnostics)
{
    Host host;
    if (!host_parse(bytes_from_string(text), &host))
        return diagnostics_set_error(diagnostics, -EINVAL,
                                     "--host takes a name or an address, with an optional :port, not \"%s\"",
                                     text);
    NetworkVerdict host_verdict = network_check_host(&policy->network, &host), found = host_verdict;
    Address address = host.is_address ? host.address : address_from_v4(INADDR_LOOPBACK);
    if (host_verdict.allowed && (host.is_address || host_is_localhost(&host)))
        found = network_check_address(&policy->network, &host, &address, address_is_own(&address));
    const DomainRule *rule = found.allowed && !found.rule ? host_verdict.rule : found.rule;
    AUTO(free) char *pattern = rule ? domain_rule_format(rule) : NULL;
    Verdict verdict = {.state = found.allowed ? STATE_EXPOSED : STATE_DENIED, .rule = pattern};
    if (rule)
        verdict.source = rule->source;
    else if (host_verdict.allowed)
        verdict.rule = "a local address needs an entry of its own";
    else
        verdict.rule = "not in network.allowedDomains";
    add_verdict(report, policy, "net", text, verdict);
    VEC_EACH(mask, &policy->credentials.rules)
        if (found.allowed && mask->masked && injection_reaches(&mask->injection, &policy->network, &host))
            json_add_text(json_ensure(report, "receives", true), NULL, mask->name);
    return 0;
}

static bool is_write_staged(const Policy *policy, const char *path)
{
    AUTO(diagnostics_clear) Diagnostics unused = {};
    AUTO(rule_tree_clear) PathRuleTree paths = {};
    AUTO(rule_tree_clear) PathRuleTree names = {};
    PathMatch match;
    if (staged_names_build(&policy->paths, &unused, &names) < 0 ||
        rule_tree_copy(&policy->paths, EFFECTS_ALL, &unused, &paths) < 0)
        return false;
    rule_tree_remove_if(&paths, path_rule_is_staged);
    rule_tree_match(&paths, path, &match);
    bool is_directory = entry_type(AT_FDCWD, path) == DT_DIR;
    return path_access(&match) == ACCESS_WRITE && staged_names_find(&names, path, is_directory, 0).length > 0;
}

static int explain_path(Masks masks, const char *argument, bool writes, cJSON *report,
                        Diagnostics *diagnostics)
{
    const Policy *policy = masks.policy;
    AUTO(mount_table_clear) MountTable table = {};
    AUTO(rule_tree_clear) PathRuleTree paths = {};
    /* `run` adds rules for the other names of denied files. */
    TRY_OR(diagnostics, mount_table_read(&table), "cannot read the mount table");
    TRY(rule_tree_copy(&policy->paths, EFFECTS_ALL, diagnostics, &paths));
    TRY(path_aliases_add_hard_links(policy, &paths, &table, diagnostics));
    TRY(path_aliases_add_mounts(&paths, &table, diagnostics));
    Policy effective = *policy; /* a shallow copy, which owns nothing */
    effective.paths = paths;
    masks.policy = &effective;

    bool is_in_home = skip_prefix(argument, "~/");
    AUTO(free)
    char *expanded = xasprintf("%s%s", is_in_home ? policy->directories.home : "", argument + is_in_home);
    AUTO(free) char *path = path_make_absolute(expanded);
    Verdict verdict = get_path_verdict(&masks, path, writes);
    if (writes && is_write_staged(&effective, path))
        verdict = (Verdict){.state = STATE_DENIED,
                            .rule = "`run` stages the write until `credguard review --apply`"};
    add_verdict(report, policy, writes ? "write" : "read", path, verdict);
    return 0;
}

static int explain(Options *options, cJSON *report, Diagnostics *diagnostics)
{
    if (!options->read + !options->write + !options->env + !options->host != 3)
        return diagnostics_set_error(diagnostics, -EINVAL,
                                     "explain takes one of --read, --write, --env and --host");
    AUTO(policy_free) Policy *policy = NULL;
    TRY(load_policy(options, diagnostics, &policy));
    if (options->host)
        return explain_host(policy, options->host, report, diagnostics);
    AUTO(store_free) SecretStore *store = store_new();
    Masks masks = {.policy = policy, .store = store};
    const char *path = options->read ? options->read : options->write;
    int r = masks_try(&masks, diagnostics);
    if (r >= 0)
        r = environment_store_denied(&masks, diagnostics);
    if (r >= 0 && path)
        r = explain_path(masks, path, options->write, report, diagnostics);
    else if (r >= 0)
        add_verdict(report, policy, "env", options->env, get_variable_verdict(&masks, options->env));
    masks_clear_rules(&masks);
    return r;
}

static void print_verdict(const cJSON *report)
{
    const char *verdict = json_text(report, "verdict");
    printf("%s%s%s ", get_colour_code(streq(verdict, "deny") ? COLOUR_RED : COLOUR_GREEN), verdict,
           get_colour_code(COLOUR_NONE));
    print_line(stdout, "%s: %s (%s)", json_text(report, "target"), json_text(report, "rule"),
               json_text(report, "source"));
    JSON_EACH(item, json_get(report, "injectHosts"))
        print_line(stdout, "  the real value goes to %s", item->valuestring);
    JSON_EACH(item, json_get(report, "receives"))
        print_line(stdout, "  it can receive %s", item->valuestring);
}

int command_explain(Options *options, Diagnostics *diagnostics)
{
    AUTO(cJSON_Delete) cJSON *report = check_alloc(cJSON_CreateObject());
    if (explain(options, report, diagnostics) < 0)
        return EXIT_BAD_INPUT;
    print_report(report, options->json ? NULL : print_verdict);
    return EXIT_SUCCESS;
}
