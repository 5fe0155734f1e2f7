/* Forwards a session's connections to the hosts that its policy allows, and replaces sentinels with secrets
 * in requests to the hosts that may receive them. The caller captures the connections. */
#pragma once

#include <uv.h>

#include "events/event.h"
#include "proxy/transport/upstream_proxy.h"
#include "proxy/types.h"

/* The owner of each masked secret in `store` must be an entry of policy.credentials. The proxy is never
 * freed, so policy.credentials and the other arguments must live as long as the process. */
Proxy *proxy_new(uv_loop_t *loop, ProxyPolicy policy, SecretStore *store,
                 const UpstreamProxies *upstream_proxies, const EventSink *events);

/* If any host receives a secret, creates or loads the session's CA and appends its PEM to *certificate. */
int proxy_make_authority(Proxy *proxy, Diagnostics *diagnostics, Buffer *certificate);

/* Switches to `policy`, which must stay valid until the next call; the caller may then free that of the
 * previous call. Each secret gets the injection of the masked entry with the name and kind of its owner, or
 * none. Connections that `policy` does not allow are closed at their next use. */
void proxy_apply_policy(Proxy *proxy, ProxyPolicy policy);

/* What has to be redirected to the proxy when the session keeps the host's network: all traffic, else all
 * TCP, else the synthetic addresses and those that proxy_list_redirect_addresses() appends. */
typedef VEC(Address) Addresses;
bool proxy_wants_all_traffic(const Proxy *proxy);
bool proxy_wants_all_tcp(const Proxy *proxy);
void proxy_list_redirect_addresses(Proxy *proxy, Addresses *addresses);

/* Answers DNS queries on the bound datagram socket `fd`, and takes ownership of it. */
int proxy_serve_names(Proxy *proxy, int fd);

/* Stops the loop once the ended session's last bytes have been forwarded, or after one second. */
void proxy_finish(Proxy *proxy);

/* Decides whether the session may connect to `endpoint`, and reports a denial as an event. Calls `callback`
 * exactly once, either before returning or later from the loop. `endpoint` need not outlive the call. */
void proxy_request_admission(Proxy *proxy, const Endpoint *endpoint, AdmissionCallback callback,
                             void *context);

/* Takes ownership of `fd`, a connection that the session made to `endpoint`. Closes it unless admitted. */
void proxy_accept(Proxy *proxy, int fd, const Endpoint *endpoint);
