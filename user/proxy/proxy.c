#include "proxy/proxy.h"

#include <malloc.h>

#include "base/log.h"
#include "proxy/access_check.h"
#include "proxy/state.h"

static bool has_upstream_proxy(const Proxy *proxy)
{
    ARRAY_EACH(upstream_proxy, proxy->upstream_proxies->by_traffic)
        if (upstream_proxy->host.port)
            return true;
    return proxy->policy.network->http_proxy_port || proxy->policy.network->socks_proxy_port;
}

static void set_policy(Proxy *proxy, ProxyPolicy policy)
{
    const Network *network = policy.network;
    log_debug("applying new settings: %zu allowed hosts", network->allowed.len);
    proxy->policy = policy;
    bool forwards_others = network->default_allow && network_is_open(network) && !has_upstream_proxy(proxy);
    proxy->resolver.network = network;
    proxy->resolver.only_for = forwards_others ? &proxy->intercepted_hosts : nullptr;
    VEC_EACH(destination, &proxy->destinations)
        destination_update_policy(*destination);
}

Proxy *proxy_new(uv_loop_t *loop, ProxyPolicy policy, SecretStore *store,
                 const UpstreamProxies *upstream_proxies, const EventSink *events)
{
    /* Each burst of traffic allocates and frees buffers. Do not return them to the kernel every time. */
    mallopt(M_MMAP_THRESHOLD, (int)MIB);
    mallopt(M_TRIM_THRESHOLD, (int)(2 * MIB));

    Proxy *proxy = NEW(Proxy);
    *proxy = (Proxy){.owners = policy.credentials,
                     .store = store,
                     .upstream_proxies = upstream_proxies,
                     .events = events,
                     .resolver.events = events};
    VEC_EACH(owner, &proxy->owners->rules) {
        VEC_PUSH(&proxy->injections, &owner->injection);
        if (owner->masked && store_holds(store, owner))
            injection_hosts(&owner->injection, policy.network, &proxy->intercepted_hosts);
    }
    streams_init(&proxy->streams, loop);
    set_policy(proxy, policy);
    return proxy;
}

void proxy_apply_policy(Proxy *proxy, ProxyPolicy policy)
{
    static const Injection NO_INJECTION = {};
    proxy->injections.len = 0;
    VEC_EACH(owner, &proxy->owners->rules) {
        const Credential *entry = credentials_find_equivalent(policy.credentials, owner);
        VEC_PUSH(&proxy->injections, entry && entry->masked ? &entry->injection : &NO_INJECTION);
    }
    set_policy(proxy, policy);
}

int proxy_make_authority(Proxy *proxy, Diagnostics *diagnostics, Buffer *certificate)
{
    const Network *network = proxy->policy.network;
    if (proxy->intercepted_hosts.len == 0)
        return 0;
    if (network->ca_certificate)
        TRY(authority_load(network->ca_certificate, network->ca_key, diagnostics, &proxy->authority));
    else
        TRY_OR(diagnostics, authority_new(&proxy->intercepted_hosts, &proxy->authority),
               "cannot make the session's CA");
    authority_certificate(proxy->authority, certificate);
    return 0;
}

bool proxy_wants_all_traffic(const Proxy *proxy)
{
    return !network_is_open(proxy->policy.network);
}

bool proxy_wants_all_tcp(const Proxy *proxy)
{
    return network_is_narrowed(proxy->policy.network) || has_upstream_proxy(proxy);
}

void proxy_list_redirect_addresses(Proxy *proxy, Addresses *addresses)
{
    const DomainList *lists[] = {&proxy->intercepted_hosts, &proxy->policy.network->denied};
    hosts_refresh(&proxy->hosts);
    ARRAY_EACH(list, lists) {
        VEC_EACH(rule, *list)
            if (rule->host.is_address)
                VEC_PUSH(addresses, rule->host.address);
        VEC_EACH(entry, &proxy->hosts.entries) {
            Host name;
            if (host_parse(bytes_from_string(entry->name), &name) && domain_list_match(*list, &name))
                VEC_PUSH(addresses, entry->address);
        }
    }
}

void proxy_request_admission(Proxy *proxy, const Endpoint *endpoint, AdmissionCallback callback,
                             void *context)
{
    access_check_request(proxy, &(AdmissionRequest){.endpoint = *endpoint}, callback, context);
}

static void on_finish_timer(uv_timer_t *timer)
{
    const Proxy *proxy = timer->data;
    if (proxy->sending_count == 0 || uv_now(timer->loop) >= proxy->finish_deadline_ms)
        uv_stop(timer->loop);
}

void proxy_finish(Proxy *proxy)
{
    uv_timer_init(proxy->streams.loop, &proxy->finish_timer);
    proxy->finish_timer.data = proxy;
    proxy->finish_deadline_ms = uv_now(proxy->streams.loop) + 1000;
    uv_timer_start(&proxy->finish_timer, on_finish_timer, 0, 1);
}
