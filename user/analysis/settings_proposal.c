#include "analysis/settings_proposal.h"

#include "base/path.h"
#include "policy/paths/pattern_expansion.h"
#include "policy/settings/profiles.h"

#define VARIABLES "sandbox.credentials.envVars"
#define FILES "sandbox.credentials.files"
#define HOSTS "sandbox.network.allowedDomains"
#define MAX_ENTRIES 2000 /* per list, since the number of events is unbounded */

bool list_add_unique(cJSON *list, const cJSON *item)
{
    JSON_EACH(present, list)
        if (cJSON_Compare(present, item, true))
            return false;
    return cJSON_AddItemToArray(list, check_alloc(cJSON_Duplicate(item, true)));
}

static void add_text(cJSON *proposal, const char *key, const char *text)
{
    AUTO(cJSON_Delete) cJSON *item = check_alloc(cJSON_CreateString(text));
    cJSON *list = json_ensure(proposal, key, true);
    if (cJSON_GetArraySize(list) < MAX_ENTRIES)
        list_add_unique(list, item);
}

static bool is_allowed(const Policy *policy, const char *pattern)
{
    DomainRule rule;
    VEC_EACH(allowed, &policy->network.allowed)
        if (!domain_rule_parse(pattern, (SourceLocation){}, &rule) && allowed->source.scope == SCOPE_USER &&
            domain_rule_covers(allowed, &rule) &&
            (!allowed->host.port || allowed->host.port == rule.host.port))
            return true;
    return false;
}

/* A mask without injectHosts goes to every host that the user allows, so a new host would get its secret. */
static const Credential *find_mask_without_hosts(const Policy *policy)
{
    VEC_EACH(rule, &policy->credentials.rules)
        if (rule->masked && rule->injection.default_hosts)
            return rule;
    return NULL;
}

/* Returns the mask of `spec` in the resolved `profiles`, or NULL. Skips the files of agents' profiles. */
static const cJSON *find_profile_mask(const cJSON *profiles, bool is_file, const char *spec)
{
    JSON_EACH(profile, profiles) {
        JSON_EACH(mask, json_get(profile, is_file ? FILES : VARIABLES)) {
            if (streq(json_text(mask, is_file ? "path" : "name"), spec) &&
                !(is_file && json_get(profile, "isAgent")))
                return mask;
        }
    }
    return nullptr;
}

/* Adds the mask and its own hosts, unless one is a wildcard, which can match a third party's host. */
static bool add_mask(const Policy *policy, const cJSON *mask, bool is_file, cJSON *proposal)
{
    JSON_EACH(host, json_get(mask, "injectHosts"))
        if (!is_allowed(policy, host->valuestring) &&
            (strchr(host->valuestring, '*') || find_mask_without_hosts(policy)))
            return false;
    json_ensure(proposal, "sandbox.network.tlsTerminate", false);
    JSON_EACH(host, json_get(mask, "injectHosts"))
        if (!is_allowed(policy, host->valuestring))
            add_text(proposal, HOSTS, host->valuestring);
    list_add_unique(json_ensure(proposal, is_file ? FILES : VARIABLES, true), mask);
    return true;
}

static void add_deny(bool is_file, const char *spec, cJSON *proposal)
{
    cJSON *entry = json_append_object(proposal, is_file ? FILES : VARIABLES);
    json_set(entry, is_file ? "path" : "name", cJSON_CreateString(spec));
    json_add_text(entry, "mode", "deny");
}

static cJSON *resolve_profiles(const BaseDirectories *directories)
{
    cJSON *profiles = check_alloc(cJSON_CreateObject()), *profile;
    for (Bytes rest = bytes_from_string(PROFILE_NAMES); rest.len > 0;) {
        AUTO(free) char *name = bytes_copy(bytes_split_next(&rest, ' '));
        AUTO(diagnostics_clear) Diagnostics unused = {};
        if (profile_resolve(name, directories, &unused, &profile) >= 0)
            json_set(profiles, name, profile);
    }
    return profiles;
}

/* Lists the profiles that have a credential on this host. profile_resolve() has removed their other masks. */
static void warn_about_profiles(const cJSON *profiles, Diagnostics *diagnostics)
{
    AUTO(buffer_clear) Buffer options = {};
    JSON_EACH(profile, profiles)
        if (cJSON_GetArraySize(json_get(profile, VARIABLES)) + cJSON_GetArraySize(json_get(profile, FILES)) >
            0)
            buffer_format(&options, " --profile %s", profile->string);
    if (options.len > 0)
        diagnostics_add_warning(
            diagnostics,
            "to let a session use your tokens at their own hosts, give `run` those that it needs of:%s",
            options.data);
}

void proposal_protect(const Policy *policy, const Inventory *inventory, cJSON *proposal,
                      Diagnostics *diagnostics)
{
    AUTO(cJSON_Delete) cJSON *profiles = resolve_profiles(&policy->directories);
    json_ensure(proposal, "sandbox", false);
    VEC_EACH(item, &inventory->items) {
        AUTO(free)
        char *spec = item->is_file ? path_spec_format(&policy->directories, item->name) : xstrdup(item->name);
        bool by_preset = item->source.file && item->source.scope == SCOPE_PRESET;
        if (item->state != STATE_EXPOSED && (item->is_file || !by_preset))
            continue;
        if (!item->is_file && !is_valid_variable_name(spec)) {
            diagnostics_add_warning(diagnostics, "settings cannot name the variable %s; unset it", spec);
            continue;
        }
        /* A deny would override the profile that a later session may name. */
        if (item->state == STATE_EXPOSED || !profiles_contain_variable(spec))
            add_deny(item->is_file, spec, proposal);
    }
    warn_about_profiles(profiles, diagnostics);
}

/* Each allow_*() returns NULL, or the reason why it adds nothing to `proposal`. */
static const char *allow_host(const Policy *policy, const char *target, cJSON *proposal)
{
    Host host;
    if (!host_parse(bytes_from_string(target), &host))
        return "a socket can lead out of the session; if this one cannot, add it to network.allowUnixSockets";
    NetworkVerdict verdict = network_check_host(&policy->network, &host);
    if (verdict.allowed || host.port == 53) /* the session has a resolver of its own */
        return NULL;
    if (verdict.rule)
        return "your settings deny it";
    if (host_is_localhost(&host) || (host.is_address && address_is_special(&host.address)))
        return "a local or metadata address can hand out credentials";
    if (find_mask_without_hosts(policy))
        return "a mask without injectHosts would reach it too; give each mask its hosts first";
    host.port = host.port == 443 || host.port == 80 ? 0 : host.port;
    AUTO(free) char *text = host_text(&host);
    add_text(proposal, HOSTS, text);
    return NULL;
}

/* Whether a file that is written in `directory` could be executed outside the session later. */
static bool may_hold_programs(const BaseDirectories *directories, const char *directory)
{
    const char *in_home = path_strip_prefix(directory, directories->home), *search_path = getenv("PATH");
    for (Bytes rest = bytes_from_string(search_path ? search_path : ""); rest.len > 0;) {
        AUTO(free) char *programs = bytes_copy(bytes_split_next(&rest, ':'));
        if (path_strip_prefix(programs, directory))
            return true;
    }
    return path_strip_prefix(directories->home, directory) || path_strip_prefix(directory, "/etc") ||
           path_strip_prefix(directory, "/usr") ||
           (in_home &&
            (streq(in_home, ".config") || streq(in_home, ".local") || streq(in_home, ".local/share")));
}

static const char *allow_write(const Masks *masks, const char *path, cJSON *proposal)
{
    Verdict verdict = get_path_verdict(masks, path, true);
    if (verdict.state == STATE_EXPOSED || verdict.source.file)
        return verdict.state == STATE_EXPOSED ? NULL : "a rule protects it";
    AUTO(free) char *directory = path_join(path, "..");
    if (may_hold_programs(&masks->policy->directories, directory))
        return "what is written beside it could run outside the session; add it to filesystem.allowWrite "
               "yourself";
    AUTO(free) char *spec = path_spec_format(&masks->policy->directories, directory);
    cJSON *list = json_ensure(proposal, "sandbox.filesystem.allowWrite", true);
    for (cJSON *entry = list->child, *next; entry; entry = next) {
        next = entry->next;
        if (path_strip_prefix(spec, entry->valuestring))
            return NULL;
        if (path_strip_prefix(entry->valuestring, spec))
            cJSON_Delete(cJSON_DetachItemViaPointer(list, entry));
    }
    add_text(proposal, "sandbox.filesystem.allowWrite", spec);
    return NULL;
}

static const char *allow_credential(const Masks *masks, const Event *event, cJSON *proposal)
{
    const Policy *policy = masks->policy;
    bool is_file = !streq(event->kind, "env");
    Verdict verdict =
        is_file ? get_path_verdict(masks, event->target, false) : get_variable_verdict(masks, event->target);
    if (verdict.state != STATE_DENIED || verdict.source.scope != SCOPE_PRESET)
        return verdict.state == STATE_DENIED ? "your settings deny it" : NULL;
    AUTO(cJSON_Delete) cJSON *profiles = resolve_profiles(&policy->directories);
    AUTO(free)
    char *spec = is_file ? path_spec_format(&policy->directories, event->target) : xstrdup(event->target);
    const cJSON *mask = find_profile_mask(profiles, is_file, spec);
    if (!mask)
        return "it is a credential; mask it toward its host if it is needed";
    if (!add_mask(policy, mask, is_file, proposal))
        return "it is a credential; name its --profile where it is needed";
    return NULL;
}

void proposal_allow(const Masks *masks, const Event *event, cJSON *proposal, Diagnostics *diagnostics)
{
    bool is_path = *event->target == '/', reads = streq(event->kind, "read") || streq(event->kind, "exec");
    AUTO(free) char *path = path_join("/", event->target);
    const char *reason = "no setting allows it";
    if (streq(event->kind, "net"))
        reason = allow_host(masks->policy, event->target, proposal);
    else if (streq(event->kind, "write") && is_path)
        reason = allow_write(masks, path, proposal);
    else if (streq(event->kind, "env") || (reads && is_path))
        reason = allow_credential(masks, event, proposal);
    if (reason)
        diagnostics_add_warning(diagnostics, "left out %s: %s", event->target, reason);
}
