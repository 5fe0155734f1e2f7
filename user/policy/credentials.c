#include "policy/credentials.h"

#include <ctype.h>

#include "formats/format.h"
#include "policy/agent_sandbox.h"
#include "policy/paths/glob.h"
#include "policy/paths/pattern_expansion.h"
#include "policy/provider_hosts.h"

#define MIN_DUPLICATE_LENGTH 16 /* shorter duplicates can be coincidences */

/* When entries name the same thing, the highest priority decides. */
typedef enum {
    PRIORITY_PRESET,
    PRIORITY_UNTRUSTED_MASK,
    PRIORITY_MASK,
    PRIORITY_DENY,
} EntryPriority;

typedef struct {
    const Settings *settings;
    const BaseDirectories *directories;
    const Network *network;
    Credentials *credentials;
    Diagnostics *diagnostics;
} Merge;

const char *const SIGV4_FORM_KEYS[] = {"sandbox.credentials.sigv4.streaming",
                                       "sandbox.credentials.sigv4.presigned",
                                       "sandbox.credentials.sigv4.sigv4a"};

static EntryPriority get_priority(const SettingsFile *file, const cJSON *entry)
{
    if (file->scope == SCOPE_PRESET)
        return PRIORITY_PRESET;
    if (streq(json_text(entry, "mode"), "deny"))
        return PRIORITY_DENY;
    return scope_is_trusted(file->scope) ? PRIORITY_MASK : PRIORITY_UNTRUSTED_MASK;
}

static int add_inject_host(const Merge *merge, SourceLocation source, const char *text, Injection *injection)
{
    DomainRule rule;
    const char *error = domain_rule_parse(text, source, &rule);
    if (!error && rule.kind == DOMAIN_ANY)
        error = "every host is never a place to inject; name the hosts";
    if (!error && (rule.host.port || text[0] == '['))
        error = "injectHosts takes no ports, and IPv6 addresses without brackets";
    if (error)
        return source_error(merge->diagnostics, source, "\"%s\": %s", text, error);

    VEC_EACH(allowed, &merge->network->allowed) {
        if (domain_rule_covers(allowed, &rule)) {
            VEC_PUSH(&injection->hosts, rule);
            return 0;
        }
    }
    return source_error(merge->diagnostics, source,
                        "\"%s\" is not covered by network.allowedDomains; add it there", text);
}

static int add_injection(const Merge *merge, const SettingsFile *file, const cJSON *entry,
                         Injection *injection)
{
    const cJSON *hosts = json_get(entry, "injectHosts");
    if (hosts && !hosts->child)
        return source_error(merge->diagnostics, settings_locate(file, hosts),
                            "injectHosts is empty; name a host, or use \"mode\": \"deny\"");
    injection->default_hosts |= !hosts;
    JSON_EACH(item, hosts)
        TRY(add_inject_host(merge, settings_locate(file, item), item->valuestring, injection));
    JSON_EACH(item, json_get(entry, "injectIn")) {
        const char *part = item->valuestring;
        if (streq(part, "headers"))
            injection->anywhere_in |= INJECT_IN_HEADERS;
        else
            injection->anywhere_in |= streq(part, "url") ? INJECT_IN_URL : INJECT_IN_BODY;
    }
    JSON_EACH(item, json_get(entry, "injectFields")) {
        if (!item->valuestring[0] || strchr(item->valuestring, '*'))
            return source_error(merge->diagnostics, settings_locate(file, item),
                                "injectFields takes exact field names, not \"%s\"", item->valuestring);
        strings_add_unique(&injection->fields, item->valuestring);
    }
    return 0;
}

/* A wildcard, or a pasted invisible character, would silently match nothing. */
bool is_valid_variable_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("_-.:/@", *at))
            return false;
    return *name != '\0';
}

static int read_extraction(const Merge *merge, const SettingsFile *file, const cJSON *entry, Extraction *ret)
{
    const cJSON *pattern = json_get(entry, "extract"), *duplicates = json_get(entry, "maskDuplicates"),
                *claims = json_get(entry, "maskClaims");
    const char *no_match = json_text(entry, "onExtractNoMatch");
    if (claims && !claims->child)
        return source_error(merge->diagnostics, settings_locate(file, claims),
                            "maskClaims is empty; name a claim, or leave it out to mask them all");
    AUTO(free) char *error = NULL;
    *ret = (Extraction){
        .regex = pattern ? regex_new(pattern->valuestring, &error) : NULL,
        .jwt = claims || json_get(entry, "decode"),
        .shortest_copy = MIN_DUPLICATE_LENGTH,
        .on_no_match = NO_MATCH_DENY,
    };
    if (duplicates)
        ret->shortest_copy = cJSON_IsTrue(duplicates) ? 1 : SIZE_MAX;
    if (no_match && !streq(no_match, "deny"))
        ret->on_no_match = streq(no_match, "error") ? NO_MATCH_ERROR : NO_MATCH_WARN;
    string_replace(&ret->pattern, cJSON_GetStringValue(pattern));
    JSON_EACH(claim, claims)
        strings_add_unique(&ret->claims, claim->valuestring);
    if (error)
        return source_error(merge->diagnostics, settings_locate(file, pattern), "extract: %s", error);
    return 0;
}

static bool has_pattern(const Credential *rule, const char *pattern)
{
    return pattern ? rule->extraction.pattern && streq(rule->extraction.pattern, pattern)
                   : !rule->extraction.pattern;
}

/* Merges `entry` into the mask of `first`'s file that has the same `extract`, or adds a rule for it. */
static int merge_further_mask(const Merge *merge, const SettingsFile *file, const cJSON *entry,
                              Credential requested, Credential *first)
{
    Credential *rule = first;
    while (!has_pattern(rule, json_text(entry, "extract")) && rule->next_entry)
        rule = credentials_get_next_entry(merge->credentials, rule);
    if (!has_pattern(rule, json_text(entry, "extract"))) {
        rule->next_entry = merge->credentials->rules.len;
        requested.name = xstrdup(requested.name);
        requested.masked = requested.is_further_entry = true;
        rule = VEC_PUSH(&merge->credentials->rules, requested);
        TRY(read_extraction(merge, file, entry, &rule->extraction));
    }
    return add_injection(merge, file, entry, &rule->injection);
}

/* Every entry of a higher priority has been merged already. */
static int merge_entry(const Merge *merge, const SettingsFile *file, const cJSON *entry, Credential requested,
                       EntryPriority priority)
{
    size_t *index =
        map_get_or_insert(&merge->credentials->by_name, requested.is_file, bytes_from_string(requested.name));
    bool is_first = !*index;
    if (is_first) {
        requested.masked = priority == PRIORITY_MASK;
        VEC_PUSH(&merge->credentials->rules, requested)->name = xstrdup(requested.name);
        *index = merge->credentials->rules.len;
    }
    Credential *rule = &merge->credentials->rules.items[*index - 1];
    AUTO(free) char *location = source_text(rule->source);
    if (priority == PRIORITY_UNTRUSTED_MASK) {
        source_warn(merge->diagnostics, requested.source, "%s %s: a repository's settings cannot mask",
                    rule->masked ? "ignored the mask of" : "withheld", rule->name);
        diagnostics_add_remedy(merge->diagnostics, nullptr, UNTRUSTED_SCOPE_REMEDY);
    }
    /* A profile's mask does not extend one of the user's. */
    if (priority != PRIORITY_MASK || (file->scope == SCOPE_PROFILE && !is_first && rule->masked))
        return 0;
    if (!rule->masked)
        source_warn(merge->diagnostics, requested.source, "%s is unset, not masked: %s denies it", rule->name,
                    location);
    /* Without `extract`, an entry can take a part of a file only if a parser finds the secrets. */
    bool are_separable = (rule->extraction.pattern && json_get(entry, "extract")) ||
                         format_detect(rule->name) != FORMAT_UNKNOWN;
    if (!is_first && rule->is_file && rule->masked && are_separable)
        return merge_further_mask(merge, file, entry, requested, rule);
    if (is_first)
        TRY(read_extraction(merge, file, entry, &rule->extraction));
    else if (rule->masked && json_get(entry, "extract") &&
             (!rule->extraction.pattern || !streq(rule->extraction.pattern, json_text(entry, "extract"))))
        return source_error(merge->diagnostics, requested.source,
                            "%s masks %s with another extract; join the two into one entry", location,
                            rule->name);
    return add_injection(merge, file, entry, &rule->injection);
}

static int merge_variable(const Merge *merge, const SettingsFile *file, const cJSON *entry,
                          EntryPriority priority)
{
    const cJSON *name = json_get(entry, "name");
    Credential requested = {.name = name->valuestring, .source = settings_locate(file, name)};
    if (!is_valid_variable_name(requested.name))
        return source_error(merge->diagnostics, requested.source,
                            "\"%s\" is not the exact name of a variable", requested.name);
    if (priority == PRIORITY_DENY && file->scope != SCOPE_MANAGED &&
        agent_sandbox_keeps_variable(merge->settings, requested.name))
        return 0;
    if (priority == PRIORITY_PRESET &&
        credentials_allow_variable(merge->credentials, bytes_from_string(requested.name)))
        return 0;
    return merge_entry(merge, file, entry, requested, priority);
}

static int merge_allowed_variables(const Merge *merge, const SettingsFile *file)
{
    JSON_EACH(name, settings_get(file, "sandbox.credentials.allowEnvVars")) {
        SourceLocation source = settings_locate(file, name);
        if (!is_valid_variable_name(name->valuestring))
            return source_error(merge->diagnostics, source, "\"%s\" is not the exact name of a variable",
                                name->valuestring);
        if (scope_is_trusted(file->scope)) {
            map_add(&merge->credentials->allowed_variables, file->scope == SCOPE_PRESET,
                    bytes_from_string(name->valuestring));
            continue;
        }
        source_warn(merge->diagnostics, source, "ignored %s: a repository's settings cannot set allowEnvVars",
                    name->valuestring);
        diagnostics_add_remedy(merge->diagnostics, nullptr, UNTRUSTED_SCOPE_REMEDY);
    }
    return 0;
}

/* Handles masks only. paths/merge.c adds the deny that every listed file gets. */
static int merge_file(const Merge *merge, const SettingsFile *file, const cJSON *entry,
                      EntryPriority priority)
{
    if (priority != PRIORITY_MASK && priority != PRIORITY_UNTRUSTED_MASK)
        return 0;
    const cJSON *path = json_get(entry, "path");
    PathSpec spec = {.text = path->valuestring, .source = settings_locate(file, path)};
    AUTO(strings_clear) Strings patterns = {};
    TRY(path_spec_expand(merge->directories, spec, merge->diagnostics, &patterns));
    if (glob_has_wildcard(bytes_from_string(patterns.items[0])) && !merge->directories->workload) {
        source_warn(merge->diagnostics, spec.source, "%s is denied, not masked: it is a pattern", spec.text);
        return 0;
    }
    AUTO(free) char *name = glob_unescape(bytes_from_string(patterns.items[0]));
    Credential requested = {.name = name, .is_file = true, .source = spec.source};
    return merge_entry(merge, file, entry, requested, priority);
}

static int merge_entries(const Merge *merge, const SettingsFile *file, EntryPriority priority)
{
    JSON_EACH(entry, settings_get(file, "sandbox.credentials.envVars"))
        if (get_priority(file, entry) == priority)
            TRY(merge_variable(merge, file, entry, priority));
    JSON_EACH(entry, settings_get(file, "sandbox.credentials.files"))
        if (get_priority(file, entry) == priority)
            TRY(merge_file(merge, file, entry, priority));
    return 0;
}

static void add_aws_pair(const Merge *merge, const char *id, const char *key, const char *token)
{
    AwsPair pair = {.id = xstrdup(id), .key = xstrdup(key)};
    string_replace(&pair.token, token);
    VEC_PUSH(&merge->credentials->aws_pairs, pair);
}

static void merge_signing(const Merge *merge)
{
    (void)settings_find(merge->settings, "sandbox.credentials.awsPairs", SCOPES_TRUSTED, merge->diagnostics);
    add_aws_pair(merge, "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN");
    add_aws_pair(merge, "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SECURITY_TOKEN");
    VEC_EACH(file, merge->settings) {
        JSON_EACH(pair, settings_get(file, "sandbox.credentials.awsPairs"))
            if (scope_is_trusted(file->scope))
                add_aws_pair(merge, json_text(pair, "accessKeyIdVar"), json_text(pair, "secretAccessKeyVar"),
                             json_text(pair, "sessionTokenVar"));
    }
    for (size_t form = 0; form < SIGV4_FORMS; form++) {
        Setting found =
            settings_find(merge->settings, SIGV4_FORM_KEYS[form], SCOPES_TRUSTED, merge->diagnostics);
        merge->credentials->passes[form] = found.value && streq(found.value->valuestring, "passthrough");
    }
}

static void warn_about_unused_mask(const Network *network, const Credential *rule, Diagnostics *diagnostics)
{
    if (!network->tls_terminate) {
        source_warn(diagnostics, rule->source, "%s is masked but never swapped back", rule->name);
        diagnostics_add_remedy(diagnostics, ": ", "add \"tlsTerminate\": {} to sandbox.network");
    } else if (rule->injection.hosts.len == 0 && network->default_inject.len == 0) {
        source_warn(diagnostics, rule->source, "%s is masked but no host receives it", rule->name);
        diagnostics_add_remedy(diagnostics, ": ", "add injectHosts");
    }
}

int credentials_merge(const Settings *settings, const BaseDirectories *directories, const Network *network,
                      Credentials *credentials, Diagnostics *diagnostics)
{
    const Merge merge = {.settings = settings,
                         .directories = directories,
                         .network = network,
                         .credentials = credentials,
                         .diagnostics = diagnostics};
    merge_signing(&merge);
    VEC_EACH(file, settings)
        TRY(merge_allowed_variables(&merge, file));
    for (int priority = PRIORITY_DENY; priority >= PRIORITY_PRESET; priority--)
        VEC_EACH(file, settings)
            TRY(merge_entries(&merge, file, (EntryPriority)priority));
    VEC_EACH(rule, &credentials->rules)
        if (rule->masked)
            warn_about_unused_mask(network, rule, diagnostics);
    return 0;
}

void credentials_clear(Credentials *credentials)
{
    VEC_EACH(rule, &credentials->rules) {
        free(rule->name);
        injection_clear(&rule->injection);
        free(rule->extraction.pattern);
        regex_free(rule->extraction.regex);
        strings_clear(&rule->extraction.claims);
    }
    VEC_EACH(pair, &credentials->aws_pairs) {
        free(pair->id);
        free(pair->key);
        free(pair->token);
    }
    free(credentials->rules.items);
    free(credentials->aws_pairs.items);
    map_clear(&credentials->by_name);
    map_clear(&credentials->allowed_variables);
}

Credential *credentials_find(const Credentials *credentials, bool is_file, Bytes name)
{
    size_t index = map_get(&credentials->by_name, is_file, name);
    return index ? &credentials->rules.items[index - 1] : NULL;
}

Credential *credentials_get_next_entry(const Credentials *credentials, const Credential *rule)
{
    return rule->next_entry ? &credentials->rules.items[rule->next_entry] : nullptr;
}

const Credential *credentials_find_equivalent(const Credentials *credentials, const Credential *rule)
{
    const Credential *found = credentials_find(credentials, rule->is_file, bytes_from_string(rule->name));
    if (found && !found->next_entry && !rule->next_entry && !rule->is_further_entry)
        return found;
    while (found && !has_pattern(found, rule->extraction.pattern))
        found = credentials_get_next_entry(credentials, found);
    return found;
}

bool credentials_allow_variable(const Credentials *credentials, Bytes name)
{
    return map_get(&credentials->allowed_variables, /* group= */ false, name);
}

bool credentials_list_harmless_variable(const Credentials *credentials, Bytes name)
{
    return map_get(&credentials->allowed_variables, /* group= */ true, name);
}

void injection_hosts(const Injection *injection, const Network *network, DomainList *into)
{
    if (!network->tls_terminate)
        return;
    VEC_EACH(rule, &injection->hosts)
        VEC_PUSH(into, *rule);
    if (injection->default_hosts)
        VEC_EACH(rule, &network->default_inject)
            VEC_PUSH(into, *rule);
}

bool injection_matches(const Injection *injection, const Network *network, const Host *host)
{
    return network->tls_terminate && !domain_list_match(&network->excluded, host) &&
           (domain_list_match(&injection->hosts, host) ||
            (injection->default_hosts && domain_list_match(&network->default_inject, host)));
}

static bool domain_list_reaches(const DomainList *list, const Host *host)
{
    VEC_EACH(rule, list) {
        if (!domain_rule_matches(rule, host))
            continue;
        if (rule->kind != DOMAIN_BELOW || !is_provider_domain(rule->host.name) ||
            get_provider_endpoint(host).len > 0)
            return true;
    }
    return false;
}

bool injection_reaches(const Injection *injection, const Network *network, const Host *host)
{
    return injection_matches(injection, network, host) &&
           (domain_list_reaches(&injection->hosts, host) ||
            (injection->default_hosts && domain_list_reaches(&network->default_inject, host)));
}

bool injection_lists_field(const Injection *injection, Bytes name)
{
    VEC_EACH(field, &injection->fields)
        if (bytes_equal_nocase(name, *field))
            return true;
    return false;
}

void injection_clear(Injection *injection)
{
    free(injection->hosts.items);
    strings_clear(&injection->fields);
}
