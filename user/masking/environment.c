#include "masking/environment.h"

#include "os/environment_list.h"
#include "proxy/transport/upstream_proxy.h"
#include "secrets/encoded_copies.h"

/* The names of the variables that the preset has changed. */
typedef struct {
    Strings withheld, trimmed;
} PresetReport;

int environment_store_denied(Masks *masks, Diagnostics *diagnostics)
{
    for (char **entry = masks->environment ? masks->environment : environ; *entry; entry++) {
        Bytes value = bytes_from_string(*entry);
        const Credential *rule =
            credentials_find_variable(&masks->policy->credentials, bytes_split_next(&value, '='));
        if (rule && !masks_is_masked(masks, rule))
            TRY_OR(diagnostics, store_add_denied(masks->store, without_newline(value), rule),
                   "cannot lock memory (raise ulimit -l)");
    }
    return unlisted_variables_store(masks, diagnostics);
}

/* Returns whether `value` holds a secret that the session does not get. */
static bool take_unlisted_variable(const Masks *masks, Bytes name, Bytes value, PresetReport *report,
                                   Diagnostics *diagnostics, Strings *into)
{
    AUTO(free) char *name_text = bytes_copy(name);
    AUTO(buffer_clear) Buffer entry = {.sensitive = true};
    buffer_add(&entry, (Bytes){name.data, (size_t)(value.data - name.data)});
    VariableOutcome outcome = unlisted_variable_filter(masks, name, value, &entry);
    bool is_detected = outcome.is_enforced && outcome.detection != DETECTED_NOTHING;
    if (is_detected)
        strings_add_unique(outcome.is_unset ? &report->withheld : &report->trimmed, name_text);
    else if (outcome.is_unset)
        diagnostics_add_warning(diagnostics, "withheld %s: it holds the value of %s", name_text,
                                ((const Credential *)secret_owner(outcome.copied))->name);
    if (!outcome.is_unset)
        strings_append_owned(into, buffer_take(&entry));
    return is_detected || outcome.copied;
}

static void warn_about_preset(const PresetReport *report, Diagnostics *diagnostics)
{
    AUTO(free) char *withheld = strings_join(&report->withheld, ", ");
    AUTO(free) char *trimmed = strings_join(&report->trimmed, ", ");
    if (*withheld || *trimmed)
        diagnostics_add_warning(diagnostics,
                                "the preset withheld %s%s%s%s; to use one, mask it in credentials.envVars or "
                                "list it in credentials.allowEnvVars",
                                withheld, *withheld && *trimmed ? ", and " : "",
                                *trimmed ? "the secret in " : "", trimmed);
}

int environment_take(Masks *masks, Diagnostics *diagnostics, Strings *into)
{
    VEC_EACH(entry, &masks->variables)
        strings_append_owned(into, xstrdup(*entry));
    TRY(environment_store_denied(masks, diagnostics));

    PresetReport report = {};
    for (char **entry = masks->environment ? masks->environment : environ; *entry; entry++) {
        Bytes value = bytes_from_string(*entry), name = bytes_split_next(&value, '=');
        const Credential *rule = credentials_find_variable(&masks->policy->credentials, name);
        if (rule && rule->source.scope == SCOPE_PRESET && value.len > 0)
            strings_add_unique(&report.withheld, rule->name);
        /* Only the supervisor uses an upstream proxy, whose URL often holds a password. */
        bool is_listed = rule || (!masks->keeps_proxy_variables && upstream_proxy_is_named_by(name));
        if (is_listed || take_unlisted_variable(masks, name, value, &report, diagnostics, into))
            explicit_bzero((char *)value.data, value.len);
    }
    warn_about_preset(&report, diagnostics);
    strings_clear(&report.withheld);
    strings_clear(&report.trimmed);
    return 0;
}

int environment_take_arguments(const SecretStore *store, char **arguments, Diagnostics *diagnostics,
                               Strings *into)
{
    for (; *arguments; arguments++) {
        AUTO(buffer_clear) Buffer copy = {};
        const Secret *found =
            store_redact_encoded(store, bytes_from_string(*arguments), SHORTEST_COPY_IN_ARGUMENT, &copy);
        if (found && !secret_sentinel(found))
            return diagnostics_set_error(diagnostics, -EPERM,
                                         "the command line holds the value of %s, which the policy denies",
                                         ((const Credential *)secret_owner(found))->name);
        if (found)
            explicit_bzero(*arguments, strlen(*arguments));
        strings_append_owned(into, buffer_take(&copy));
    }
    return 0;
}

int environment_join(Masks *masks, const Strings *given, Diagnostics *diagnostics, Strings *into)
{
    VEC_EACH(rule, &masks->policy->credentials.rules) {
        bool has_sentinel = environment_get(given, rule->name);
        if (rule->masked && !rule->is_file && !has_sentinel &&
            environment_lookup(masks->environment, rule->name))
            source_warn(diagnostics, rule->source, "%s is unset, not masked: the session was not given it",
                        rule->name);
        if (rule->masked && (!has_sentinel || rule->extraction.regex || rule->extraction.jwt))
            VEC_PUSH(&masks->denied_rules, rule);
    }
    TRY(masks_take_variables(masks, given, diagnostics));
    TRY(environment_take(masks, diagnostics, into));
    environment_change(into, given);
    return 0;
}
