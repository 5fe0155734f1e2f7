#include "proxy/destination.h"

#include "proxy/state.h"

#define MAX_DESTINATIONS 100000

static const Injection *get_injection(const Proxy *proxy, const Credential *owner)
{
    return proxy->injections.items[owner - proxy->owners->rules.items];
}

const Injection *destination_get_injection(const Destination *destination, const Secret *secret)
{
    return get_injection(destination->proxy, secret_owner(secret));
}

bool destination_receives_real_secret(const Destination *destination)
{
    const Proxy *proxy = destination->proxy;
    VEC_EACH(owner, &proxy->owners->rules)
        if (injection_reaches(get_injection(proxy, owner), proxy->policy.network, &destination->host) &&
            store_holds(proxy->store, owner))
            return true;
    return false;
}

void destination_update_policy(Destination *destination)
{
    const Proxy *proxy = destination->proxy;
    const Network *network = proxy->policy.network;
    destination->allowed = network_check_host(network, &destination->host).allowed;
    destination->receives_secrets = false;
    destination->anywhere_in = 0;
    if (!domain_list_match(&proxy->intercepted_hosts, &destination->host))
        return;
    VEC_EACH(owner, &proxy->owners->rules) {
        const Injection *injection = get_injection(proxy, owner);
        if (injection_matches(injection, network, &destination->host) && store_holds(proxy->store, owner)) {
            destination->receives_secrets = true;
            destination->anywhere_in |= injection->anywhere_in;
            if (injection->fields.len > 0)
                destination->anywhere_in |= INJECT_IN_FIELDS;
        }
    }
}

Destination *destination_get(Proxy *proxy, const Host *host)
{
    size_t index = map_get(&proxy->destination_indexes, host->port, bytes_from_string(host->name));
    if (index)
        return proxy->destinations.items[index - 1];
    if (proxy->destinations.len == MAX_DESTINATIONS)
        return NULL;

    Destination *destination = NEW(Destination);
    *destination = (Destination){
        .proxy = proxy,
        .policy = &proxy->policy,
        .store = proxy->store,
        .events = proxy->events,
        .streams = &proxy->streams,
        .tls = &proxy->tls,
        .replay_bytes = &proxy->replay_bytes,
        .host = *host,
        .label = host_text(host),
    };
    ARRAY_EACH(pool, destination->pools) {
        pool->route = (Route){.destination = destination, .encrypted = pool != destination->pools};
        TAILQ_INIT(&pool->idle);
        TAILQ_INIT(&pool->waiting);
    }
    destination_update_policy(destination);
    VEC_PUSH(&proxy->destinations, destination);
    *map_get_or_insert(&proxy->destination_indexes, host->port, bytes_from_string(host->name)) =
        proxy->destinations.len;
    return destination;
}

const UpstreamProxy *destination_get_upstream_proxy(const Destination *destination, Traffic traffic)
{
    const Proxy *proxy = destination->proxy;
    return upstream_proxy_choose(proxy->upstream_proxies, proxy->policy.network, &destination->host, traffic);
}

void destination_report(const Destination *destination, const char *cause)
{
    event_report(destination->events,
                 (Event){.action = "deny", .kind = "net", .target = destination->label, .rule = cause});
}
