/* What the commands that print reports share. */
#include <stdio.h>

#include "cli/commands.h"
#include "policy/load.h"
#include "policy/settings/profiles.h"

int load_policy(Options *options, Diagnostics *diagnostics, Policy **ret)
{
    TRY(profiles_add(&options->profiles, &options->policy, diagnostics, NULL));
    return policy_load(&options->policy, diagnostics, ret);
}

void report_add_mask(cJSON *entry, const Credential *rule, const Network *network)
{
    const Injection *injection = &rule->injection;
    json_add_text(entry, "extract", rule->extraction.pattern);
    json_add_text(entry, "decode", rule->extraction.jwt ? "jwt" : NULL);
    AUTO(vec_free) DomainList hosts = {};
    injection_hosts(injection, network, &hosts);
    cJSON *list = check_alloc(cJSON_AddArrayToObject(entry, "injectHosts"));
    VEC_EACH(host, &hosts) {
        AUTO(free) char *text = domain_rule_format(host);
        json_add_text(list, NULL, text);
    }
    VEC_EACH(field, &injection->fields)
        json_add_text(json_ensure(entry, "injectFields", true), NULL, *field);
    if (!injection->anywhere_in)
        return;
    list = check_alloc(cJSON_AddArrayToObject(entry, "injectIn"));
    json_add_text(list, NULL, injection->anywhere_in & INJECT_IN_HEADERS ? "headers" : NULL);
    json_add_text(list, NULL, injection->anywhere_in & INJECT_IN_URL ? "url" : NULL);
    json_add_text(list, NULL, injection->anywhere_in & INJECT_IN_BODY ? "body" : NULL);
}

void print_report(const cJSON *report, void (*print_table)(const cJSON *report))
{
    AUTO(free) char *text = print_table ? NULL : json_format(report);
    if (print_table)
        print_table(report);
    else
        (void)fputs(text, stdout);
    (void)fflush(stdout); /* so that it precedes the warnings on standard error */
}

const char *get_colour_code(Colour colour)
{
    static const char *const CODES[] = {"\033[0m", "\033[31m", "\033[32m"};
    const char *no_color = getenv("NO_COLOR"), *terminal = getenv("TERM");
    bool has_colour =
        isatty(STDOUT_FILENO) && !(no_color && *no_color) && terminal && !streq(terminal, "dumb");
    return has_colour ? CODES[colour] : "";
}
