/* The proxy's state. The stages in http/ and transport/ do not include this: they use a Destination. */
#pragma once

#include "proxy/dns/hosts_file.h"
#include "proxy/dns/resolver.h"
#include "proxy/transport/stream.h"
#include "proxy/transport/tls.h"
#include "proxy/transport/upstream_proxy.h"
#include "proxy/types.h"

struct Proxy {
    ProxyPolicy policy;
    const Credentials *owners;         /* of the first policy: each secret's owner is one of its rules */
    VEC(const Injection *) injections; /* the current injection of each of those rules, by index */
    SecretStore *store;
    const UpstreamProxies *upstream_proxies;
    const EventSink *events;
    Streams streams;
    Resolver resolver;
    Hosts hosts;
    size_t replay_bytes; /* the total size of the request bodies that are kept for a retry */
    uv_timer_t finish_timer;
    uint64_t finish_deadline_ms;
    size_t sending_count; /* tunnels and pending connections whose client may still send */
    Authority *authority;
    DomainList intercepted_hosts; /* those that `authority` may certify; a reload does not change them */
    TlsContexts tls;
    VEC(struct Destination *) destinations;
    Map destination_indexes; /* port and name to 1 + index */
};
