/* Which hosts and sockets a session can reach. */
#pragma once

#include "policy/domain.h"
#include "policy/settings/settings.h"

typedef struct {
    const char *path;
    SourceLocation source;
} SocketRule;

typedef struct {
    DomainList allowed, denied;
    DomainList default_inject; /* the hosts that receive a mask without injectHosts */
    bool closed;               /* some scope has an allow list, even an empty one */
    bool default_allow;        /* unless `closed`, a host that no rule matches is allowed */

    bool tls_terminate, plaintext_inject;
    Strings allowed_issuers;                    /* credentials.allowIssuers */
    DomainList excluded;                        /* never terminated */
    Strings extra_roots;                        /* certificate files that the session trusts too */
    const char *ca_certificate, *ca_key;        /* files, or NULL for a CA of the session's own */
    uint16_t http_proxy_port, socks_proxy_port; /* upstream proxies on loopback; 0 if unset */

    VEC(SocketRule) unix_sockets;
    bool all_unix_sockets;
    Strings strings;
} Network;

/* Adds every scope's network settings to *network. Clear it after a failure too. */
int network_merge(const Settings *settings, const BaseDirectories *directories, Network *network,
                  Diagnostics *diagnostics);
void network_clear(Network *network);

typedef struct {
    bool allowed;
    const DomainRule *rule; /* NULL if no rule matches */
} NetworkVerdict;

/* A host without a port is allowed when any of its ports is. */
NetworkVerdict network_check_host(const Network *network, const Host *host);

/* Checks a resolved `address` of an allowed `host`. A special address, or one for which the caller passes
 * address_is_own() as `is_own`, needs a trusted rule that names it. */
NetworkVerdict network_check_address(const Network *network, const Host *host, const Address *address,
                                     bool is_own);

/* Whether each host that is not denied is allowed. */
bool network_is_open(const Network *network);
/* Whether the lists or an upstream proxy restrict any connection. */
bool network_is_narrowed(const Network *network);

/* `path` has no symbolic links. */
bool network_allows_socket(const Network *network, const char *path);
