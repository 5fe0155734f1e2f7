#include "policy/network.h"

#include "base/path.h"
#include "os/file.h"
#include "policy/issuers.h"
#include "policy/paths/glob.h"
#include "policy/paths/pattern_expansion.h"

#define NETWORK_MAX_RULES 20000

typedef struct {
    Network *network;
    const BaseDirectories *directories;
    Diagnostics *diagnostics;
    const SettingsFile *file;
    const char *ignore_reason; /* why this file's allow lists are ignored, or NULL */
} Merge;

static int add_domain(const Merge *merge, DomainList *list, const cJSON *node, const char *text,
                      bool web_fetch)
{
    Network *network = merge->network;
    SourceLocation source = settings_locate(merge->file, node);
    DomainRule rule;
    const char *error = domain_rule_parse(text, source, &rule);
    bool allow = list == &network->allowed;
    /* WebFetch approvals have wildcards of their own. Ignoring one allows nothing. */
    if (error && !(allow && web_fetch))
        return source_error(merge->diagnostics, source, "\"%s\": %s", node->valuestring, error);
    if (list->len >= NETWORK_MAX_RULES)
        return source_error(merge->diagnostics, source, "more than 20,000 hosts in one list");

    bool trusted = scope_is_trusted(source.scope);
    if (allow && !error)
        error = merge->ignore_reason;
    bool is_untrusted_local =
        allow && !error && !trusted &&
        (host_is_localhost(&rule.host) || (rule.host.is_address && address_is_special(&rule.host.address)));
    if (is_untrusted_local)
        error = "a repository's settings cannot allow loopback, link-local or metadata addresses";
    if (error) {
        source_warn(merge->diagnostics, source, "ignored \"%s\": %s", node->valuestring, error);
        if (is_untrusted_local)
            diagnostics_add_remedy(merge->diagnostics, nullptr, UNTRUSTED_SCOPE_REMEDY);
        return 0;
    }
    VEC_PUSH(list, rule);
    if (allow && trusted && !web_fetch && source.scope != SCOPE_PROFILE && rule.kind != DOMAIN_ANY)
        VEC_PUSH(&network->default_inject, rule);
    return 0;
}

static int merge_list(const Merge *merge, const char *key, DomainList *list)
{
    const cJSON *entries = settings_get(merge->file, key);
    JSON_EACH(entry, entries)
        TRY(add_domain(merge, list, entry, entry->valuestring, false));
    merge->network->closed |= entries && list == &merge->network->allowed;
    return 0;
}

static int merge_web_fetch(const Merge *merge, const char *key, DomainList *list)
{
    JSON_EACH(entry, settings_get(merge->file, key)) {
        AUTO(free) char *argument = NULL;
        bool deny = list == &merge->network->denied;
        TRY(settings_parse_permission(merge->file, entry, "WebFetch", deny, merge->diagnostics, &argument));
        const char *domain = argument ? skip_prefix(argument, "domain:") : NULL;
        if (domain)
            TRY(add_domain(merge, list, entry, domain + strspn(domain, " "), true));
    }
    return 0;
}

/* Sets *ret to the path that `node` names. The network owns it. */
static int expand_path(const Merge *merge, const cJSON *node, const char **ret)
{
    AUTO(strings_clear) Strings patterns = {};
    PathSpec spec = {.text = node->valuestring, .source = settings_locate(merge->file, node)};
    TRY(path_spec_expand(merge->directories, spec, merge->diagnostics, &patterns));
    *ret = strings_append_owned(&merge->network->strings, glob_unescape(bytes_from_string(*patterns.items)));
    return 0;
}

/* Follows links such as /var/run, but none that a session could have created. */
static char *follow_system_links(const char *path)
{
    Buffer resolved = {};
    buffer_add_byte(&resolved, '/');
    for (Bytes rest = bytes_from_string(path), name; (name = path_next(&rest)).len > 0;) {
        struct stat link, root;
        path_push(&resolved, name);
        /* In a user namespace, root's files have another owner than 0. */
        bool trusted = lstat(resolved.data, &link) == 0 && S_ISLNK(link.st_mode) && stat("/", &root) == 0 &&
                       link.st_uid == root.st_uid;
        AUTO(free) char *target = trusted ? path_resolve(resolved.data) : NULL;
        if (target) {
            buffer_truncate(&resolved, 0);
            buffer_add_text(&resolved, target);
        }
    }
    return buffer_take(&resolved);
}

static int merge_sockets(const Merge *merge)
{
    JSON_EACH(entry, settings_get(merge->file, "sandbox.network.allowUnixSockets")) {
        SourceLocation source = settings_locate(merge->file, entry);
        if (!scope_is_trusted(source.scope)) {
            source_warn(merge->diagnostics, source,
                        "ignored \"%s\": a repository's settings cannot allow Unix sockets",
                        entry->valuestring);
            diagnostics_add_remedy(merge->diagnostics, nullptr, UNTRUSTED_SCOPE_REMEDY);
            continue;
        }
        const char *path;
        TRY(expand_path(merge, entry, &path));
        path = strings_append_owned(&merge->network->strings, follow_system_links(path));
        VEC_PUSH(&merge->network->unix_sockets, (SocketRule){.path = path, .source = source});
    }
    return 0;
}

static int merge_tls(const Merge *merge, const cJSON *tls)
{
    Network *network = merge->network;
    network->tls_terminate = true;
    TRY(merge_list(merge, "sandbox.network.tlsTerminate.excludeDomains", &network->excluded));
    JSON_EACH(entry, json_get(tls, "extraCaCertPaths")) {
        const char *path;
        TRY(expand_path(merge, entry, &path));
        strings_append_owned(&network->extra_roots, xstrdup(path));
    }
    const cJSON *certificate = json_get(tls, "caCertPath"), *key = json_get(tls, "caKeyPath");
    if (!certificate && !key)
        return 0;
    if (!certificate || !key)
        return source_error(merge->diagnostics, settings_locate(merge->file, tls),
                            "caCertPath and caKeyPath go together");
    TRY(expand_path(merge, certificate, &network->ca_certificate));
    return expand_path(merge, key, &network->ca_key);
}

static uint16_t get_port(const Settings *settings, const char *key, Diagnostics *diagnostics)
{
    const cJSON *port = settings_find(settings, key, SCOPES_TRUSTED, diagnostics).value;
    return port ? (uint16_t)port->valuedouble : 0;
}

int network_merge(const Settings *settings, const BaseDirectories *directories, Network *network,
                  Diagnostics *diagnostics)
{
    bool managed_only =
        settings_is_true(settings, "sandbox.network.allowManagedDomainsOnly", SCOPES_MANAGED, diagnostics);
    bool strict = settings_is_true(settings, "sandbox.network.strictAllowlist", SCOPES_TRUSTED, diagnostics);
    bool is_sandbox_required = cJSON_IsFalse(
        settings_find(settings, "sandbox.allowUnsandboxedCommands", SCOPES_MANAGED | 1U << SCOPE_FLAG, NULL)
            .value);
    network->closed = managed_only || strict;
    network->all_unix_sockets =
        settings_is_true(settings, "sandbox.network.allowAllUnixSockets", SCOPES_TRUSTED, diagnostics);
    network->plaintext_inject =
        settings_is_true(settings, "sandbox.credentials.allowPlaintextInject", SCOPES_TRUSTED, diagnostics);
    TRY(issuers_merge_allowed(settings, &network->allowed_issuers, diagnostics));

    Merge merge = {.network = network, .directories = directories, .diagnostics = diagnostics};
    VEC_EACH(file, settings) {
        merge.file = file;
        merge.ignore_reason = nullptr;
        if (managed_only && file->scope != SCOPE_MANAGED)
            merge.ignore_reason = "managed settings set allowManagedDomainsOnly";
        else if (!scope_is_trusted(file->scope) && (strict || is_sandbox_required))
            merge.ignore_reason = strict ? "strictAllowlist is set" : "allowUnsandboxedCommands is false";
        TRY(merge_list(&merge, "sandbox.network.allowedDomains", &network->allowed));
        TRY(merge_list(&merge, "sandbox.network.deniedDomains", &network->denied));
        TRY(merge_list(&merge, "sandbox.network.deny", &network->denied));
        TRY(merge_web_fetch(&merge, "permissions.allow", &network->allowed));
        TRY(merge_web_fetch(&merge, "permissions.deny", &network->denied));
        TRY(merge_sockets(&merge));
    }
    network->http_proxy_port = get_port(settings, "sandbox.network.httpProxyPort", diagnostics);
    network->socks_proxy_port = get_port(settings, "sandbox.network.socksProxyPort", diagnostics);
    Setting tls = settings_find(settings, "sandbox.network.tlsTerminate", SCOPES_TRUSTED, diagnostics);
    if (!tls.value)
        return 0;
    merge.file = tls.file;
    return merge_tls(&merge, tls.value);
}

void network_clear(Network *network)
{
    free(network->allowed.items);
    free(network->denied.items);
    free(network->default_inject.items);
    free(network->excluded.items);
    free(network->unix_sockets.items);
    strings_clear(&network->allowed_issuers);
    strings_clear(&network->extra_roots);
    strings_clear(&network->strings);
}

static const DomainRule *find_deny(const Network *network, const Host *host)
{
    VEC_EACH(rule, &network->denied)
        if ((host->port || !rule->host.port) && domain_rule_matches(rule, host))
            return rule;
    return NULL;
}

NetworkVerdict network_check_host(const Network *network, const Host *host)
{
    const DomainRule *deny = find_deny(network, host);
    if (deny)
        return (NetworkVerdict){.allowed = false, .rule = deny};
    const DomainRule *allow = domain_list_match(&network->allowed, host);
    return (NetworkVerdict){.allowed = allow || (network->default_allow && !network->closed), .rule = allow};
}

NetworkVerdict network_check_address(const Network *network, const Host *host, const Address *address,
                                     bool is_own)
{
    Host literal = host_from_endpoint(&(Endpoint){.address = *address, .port = host->port});
    const DomainRule *deny = find_deny(network, &literal);
    if (deny)
        return (NetworkVerdict){.allowed = false, .rule = deny};
    if ((!is_own && !address_is_special(address)) || (network->default_allow && network_is_open(network)))
        return (NetworkVerdict){.allowed = true};

    bool localhost = host_is_localhost(host) && address_is_loopback(address);
    VEC_EACH(rule, &network->allowed)
        if (scope_is_trusted(rule->source.scope) && rule->kind != DOMAIN_ANY &&
            (domain_rule_matches(rule, &literal) || (localhost && domain_rule_matches(rule, host))))
            return (NetworkVerdict){.allowed = true, .rule = rule};
    return (NetworkVerdict){.allowed = false};
}

bool network_is_open(const Network *network)
{
    VEC_EACH(rule, &network->allowed)
        if (rule->kind == DOMAIN_ANY && !rule->host.port)
            return true;
    return network->default_allow && !network->closed;
}

bool network_is_narrowed(const Network *network)
{
    return !network_is_open(network) || network->denied.len > 0 || network->http_proxy_port ||
           network->socks_proxy_port;
}

bool network_allows_socket(const Network *network, const char *path)
{
    VEC_EACH(rule, &network->unix_sockets)
        if (path_strip_prefix(path, rule->path))
            return true;
    return network->all_unix_sockets;
}
