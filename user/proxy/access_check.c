#include "proxy/access_check.h"

#include "proxy/state.h"

/* If the policy allows the loopback address of *host only as "localhost", *host becomes that name. */
static bool admits_loopback(const Network *network, Host *host)
{
    const Host names[] = {*host, {.name = "localhost", .port = host->port}};
    ARRAY_EACH(name, names) {
        if (network_check_host(network, name).allowed &&
            network_check_address(network, name, &host->address, true).allowed) {
            *host = *name;
            return true;
        }
    }
    return false;
}

static NetworkVerdict check_host(const Network *network, Host *host)
{
    if (host->is_address && address_is_loopback(&host->address))
        return (NetworkVerdict){.allowed = admits_loopback(network, host)};
    NetworkVerdict verdict = network_check_host(network, host);
    if (!verdict.allowed || !host->is_address)
        return verdict;
    return network_check_address(network, host, &host->address, address_is_own(&host->address));
}

/* Finds a name of the address in /etc/hosts that is denied, or else allowed by name or intercepted. */
static bool find_listed_name(Proxy *proxy, const Endpoint *endpoint, Host *ret)
{
    bool found = false;
    hosts_refresh(&proxy->hosts);
    VEC_EACH(entry, &proxy->hosts.entries) {
        Host name;
        if (!IN6_ARE_ADDR_EQUAL(&entry->address, &endpoint->address) ||
            !host_parse(bytes_from_string(entry->name), &name))
            continue;
        name.port = endpoint->port;
        NetworkVerdict verdict = network_check_host(proxy->policy.network, &name);
        /* Block lists map names to loopback, so a denied name does not deny that address. */
        bool denied = verdict.rule && !verdict.allowed && !address_is_loopback(&endpoint->address);
        bool named = verdict.allowed && ((verdict.rule && verdict.rule->kind != DOMAIN_ANY) ||
                                         domain_list_match(&proxy->intercepted_hosts, &name));
        if (denied || (named && !found))
            *ret = name;
        if (denied)
            return true;
        found |= named;
    }
    return found;
}

bool access_check_needs_hostname(const Proxy *proxy, const Endpoint *endpoint)
{
    return proxy->policy.network->default_allow && !resolver_name(&proxy->resolver, &endpoint->address);
}

/* Replaces the address by a name that is denied, receives a secret, or is the only way to be allowed. */
static void resolve_requested_host(Proxy *proxy, const Endpoint *endpoint, const Host *requested_host,
                                   Host *host)
{
    const Network *network = proxy->policy.network;
    Host name;
    NetworkVerdict by_address = check_host(network, host);
    if (requested_host->name[0])
        name = *requested_host;
    else if (!find_listed_name(proxy, endpoint, &name))
        return;
    if (name.is_address)
        return;
    name.port = endpoint->port;
    NetworkVerdict by_name = network_check_host(network, &name);
    if (by_address.allowed
            ? (by_name.rule && !by_name.allowed) || domain_list_match(&proxy->intercepted_hosts, &name)
            : !by_address.rule)
        *host = name;
}

static Destination *find_destination(Proxy *proxy, const AdmissionRequest *request)
{
    const Endpoint *endpoint = &request->endpoint;
    const Network *network = proxy->policy.network;
    Host host = host_from_endpoint(endpoint);
    const char *name = resolver_name(&proxy->resolver, &endpoint->address);
    if (endpoint->port == 0)
        return NULL;
    if (name && host_parse(bytes_from_string(name), &host))
        host.port = endpoint->port;
    if (access_check_needs_hostname(proxy, endpoint))
        resolve_requested_host(proxy, endpoint, &request->requested_host, &host);
    NetworkVerdict verdict = check_host(network, &host);
    if (verdict.allowed)
        return destination_get(proxy, &host);
    /* Under `run`, loopback means a closed port in the session's own namespace, which is not reported. */
    if (!request->is_provisional && (network->default_allow || !address_is_loopback(&endpoint->address)))
        report_blocked(proxy->events, &host, verdict.rule);
    return NULL;
}

void access_check_request(Proxy *proxy, const AdmissionRequest *request, AdmissionCallback callback,
                          void *context)
{
    Destination *destination = find_destination(proxy, request);
    if (request->ret_destination)
        *request->ret_destination = destination;
    callback(context, destination != nullptr);
}
