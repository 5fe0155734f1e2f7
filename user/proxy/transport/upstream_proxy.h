/* Upstream HTTP and SOCKS proxies: which one a connection uses, and the handshake with it. */
#pragma once

#include "policy/network.h"
#include "proxy/http/message.h"
#include "secrets/store.h"

/* Tools choose a proxy variable by their protocol. */
typedef enum {
    TRAFFIC_TLS,
    TRAFFIC_HTTP,
    TRAFFIC_OTHER,
    TRAFFIC_KINDS,
} Traffic;

typedef struct {
    Host host;
    bool socks;
    const Secret *login; /* in the protocol's encoding, or NULL */
} UpstreamProxy;

/* The proxies that the launcher's environment names. A port of 0 means none. */
typedef struct {
    UpstreamProxy by_traffic[TRAFFIC_KINDS];
    char *exceptions; /* the value of NO_PROXY, or NULL */
} UpstreamProxies;

/* Reads HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY by environment_lookup(). Passwords go into `store`.
 */
int upstream_proxies_read(char *const *environment, SecretStore *store, Diagnostics *diagnostics,
                          UpstreamProxies *ret);
bool upstream_proxy_is_named_by(Bytes variable);

/* Returns NULL to connect directly. The result is valid until the next call. */
const UpstreamProxy *upstream_proxy_choose(const UpstreamProxies *upstream_proxies, const Network *network,
                                           const Host *host, Traffic traffic);

/* Whether it is an HTTP proxy, and not NULL. Few allow CONNECT to port 80, so they get plain HTTP requests.
 */
bool upstream_proxy_forwards(const UpstreamProxy *upstream_proxy);
/* If upstream_proxy_forwards(), makes the request's target absolute and adds Proxy-Authorization. */
void upstream_proxy_address_request(const UpstreamProxy *upstream_proxy, const Host *host, HttpHeaders *head);

typedef struct {
    UpstreamProxy upstream_proxy;
    const Host *host;
    unsigned step;
    Buffer reply;
} ProxyHandshake;

/* Both append what has to be sent to *out. The caller clears `reply` afterwards. */
void proxy_handshake_start(ProxyHandshake *handshake, Buffer *out);
/* Returns 0 if it needs more input, 1 once the tunnel is open, or -errno and an allocated *ret_failure. */
int proxy_handshake_take(ProxyHandshake *handshake, char byte, Buffer *out, char **ret_failure);
