/* One host and port: what the policy says about it, and its connection pools. It is the only context that
 * the stages in http/ and transport/ get, and lives as long as the process. */
#pragma once

#include "events/event.h"
#include "proxy/transport/certificate_authority.h"
#include "proxy/transport/stream.h"
#include "proxy/transport/tls.h"
#include "proxy/transport/upstream_proxy.h"
#include "proxy/types.h"

#define DESTINATION_MAX_ADDRESSES 8

#define POOL_IDLE_MS 60000

typedef struct Destination Destination;

/* How a request arrived, which decides how it is forwarded. */
typedef struct {
    Destination *destination;
    bool encrypted, http2;
    bool is_signed; /* its credential is the SigV4 signature, not a field of its query or body */
} Route;

/* The connections to a host, for upstream.c and http1_client.c. */
typedef struct {
    Route route;
    TAILQ_HEAD(IdleConnections, Http1Connection) idle; /* HTTP/1.1, the most recently used first */
    size_t idle_count;
    LIST_HEAD(, PooledHttp2Connection) http2_connections; /* HTTP/2 */
    TAILQ_HEAD(, Upstream) waiting;                       /* for an HTTP/2 connection */
    bool is_connecting, lacks_http1, lacks_http2;
} Pool;

struct Destination {
    /* Shared by all destinations, and owned by `proxy`. */
    Proxy *proxy;
    const ProxyPolicy *policy;
    SecretStore *store;
    const EventSink *events;
    Streams *streams;
    TlsContexts *tls;
    size_t *replay_bytes;

    Host host;
    char *label; /* "name:port" */
    bool allowed, receives_secrets;
    unsigned anywhere_in; /* INJECT_IN_* of any secret that it receives */
    Leaf leaf;
    Pool pools[2]; /* plain, and encrypted */

    LIST_HEAD(, ObjectScan) object_scans; /* the newest first */

    /* connector.c */
    Address addresses[DESTINATION_MAX_ADDRESSES];
    size_t address_count;
    uint64_t addresses_expire, unresolvable_until;
    bool resolving;
    LIST_HEAD(, Connector) waiting;
};

static inline Pool *route_pool(const Route *route)
{
    return &route->destination->pools[route->encrypted];
}

/* Finds or creates the destination of `host`. Returns NULL if there are too many already. */
Destination *destination_get(Proxy *proxy, const Host *host);

/* Recomputes `allowed`, `receives_secrets` and `anywhere_in` from the current policy. */
void destination_update_policy(Destination *destination);
#define NO_LONGER_ALLOWED "the settings no longer allow it"

/* Returns where the current policy lets `secret` be sent. Never NULL; valid until the next reload. */
const Injection *destination_get_injection(const Destination *destination, const Secret *secret);
/* Whether the real value of any secret can be sent to it. */
bool destination_receives_real_secret(const Destination *destination);

/* Returns NULL for a direct connection. The result is valid until the next call. */
const UpstreamProxy *destination_get_upstream_proxy(const Destination *destination, Traffic traffic);

/* Reports a "deny" event for a connection or a request to `destination`. */
void destination_report(const Destination *destination, const char *cause);
