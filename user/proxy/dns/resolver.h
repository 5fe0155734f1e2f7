/* The session's DNS. It answers allowed names with synthetic addresses and sends no query itself, so a name
 * cannot carry data out of the session. */
#pragma once

#include "base/map.h"
#include "events/event.h"
#include "policy/network.h"

/* 198.18.0.0/15, which is set aside for benchmarks and is not routed. The first address is the
 * resolver's own. */
#define SYNTHETIC_NETWORK 0xc6120000U
#define SYNTHETIC_NETMASK 0xfffe0000U
#define RESOLVER_ADDRESS (SYNTHETIC_NETWORK + 1)

#define DNS_MAX_BYTES 512

typedef struct {
    const Network *network;
    const EventSink *events;
    /* If set, only these hosts get synthetic addresses, and every other allowed one its real addresses. */
    const DomainList *only_for;
    Strings names;
    Map by_address;
} Resolver;

#define RESOLVER_FORWARDS SIZE_MAX

/* Returns the length of the reply, 0 when the query gets none, or RESOLVER_FORWARDS. */
size_t resolver_answer(Resolver *resolver, Bytes query, uint8_t reply[DNS_MAX_BYTES]);

/* Writes a SERVFAIL reply to `query`, and returns its length. */
size_t resolver_fail(Bytes query, uint8_t reply[DNS_MAX_BYTES]);

/* Returns the name that the synthetic `address` was allocated to, or NULL. */
const char *resolver_name(const Resolver *resolver, const Address *address);
void resolver_clear(Resolver *resolver);

/* Reports a "deny" event for `host`. `deny` is the matching rule, or NULL if the host is just not allowed. */
void report_blocked(const EventSink *events, const Host *host, const DomainRule *deny);
