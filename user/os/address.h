/* IP addresses in one form: IPv4 is stored IPv4-mapped, so all notations of an address compare equal. */
#pragma once

#include <arpa/inet.h>

#include "base/macro.h"

typedef struct in6_addr Address;

typedef struct {
    Address address;
    uint16_t port;
} Endpoint;

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} SocketAddress;

/* Accepts IPv6, and every numeric IPv4 notation that inet_aton() does ("0x7f.1"). */
bool address_parse(const char *text, Address *ret);
void address_format(const Address *address, char text[INET6_ADDRSTRLEN]);
Address address_from_v4(uint32_t host_order);
/* Returns the IPv4 address in host byte order, or 0 for an IPv6 address. */
uint32_t address_to_v4(const Address *address);

/* The unspecified address counts, since connecting to it reaches loopback. */
bool address_is_loopback(const Address *address);
/* Whether it is loopback, link-local, multicast, or a cloud's metadata service. */
bool address_is_special(const Address *address);
/* Whether it is assigned to an interface of the caller's network namespace. True if the check fails. */
bool address_is_own(const Address *address);

/* Returns false unless the `size` bytes hold a complete AF_INET or AF_INET6 address. */
bool endpoint_from_socket(const struct sockaddr *socket_address, size_t size, Endpoint *ret);
/* Returns the size of *ret. */
socklen_t endpoint_to_socket(const Endpoint *endpoint, SocketAddress *ret);
