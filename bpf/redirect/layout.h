/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the socket programs of one session share with its supervisor. Both come from the same build. */
#pragma once

#include <linux/types.h>

#define REDIRECT_MAX_ADDRESSES 256

enum redirect_mode {
    REDIRECT_LISTED, /* DNS, and TCP to synthetic addresses and to redirect_addresses */
    REDIRECT_TCP,    /* all other TCP too */
    REDIRECT_ALL,    /* and the rest is refused, also toward what others serve on loopback */
};

/* In network order, with IPv4 as IPv4-mapped. */
struct redirect_endpoint {
    __u32 address[4];
    __u16 port, unused;
};

struct redirect_config {
    __u64 cgroup, network_namespace;
    __u32 mode;
    __u32 serves; /* it can answer the TCP connections that others open */
    __u32 synthetic_network, synthetic_netmask;
    __u16 listen_ports[2][2]; /* the supervisor's ports on loopback, by [is TCP][is IPv6] */
    __u32 redirect_address_count;
    __u32 redirect_addresses[REDIRECT_MAX_ADDRESSES][4];
};

/* Sent before a connection's first packet. */
struct redirect_notice {
    struct redirect_endpoint source, original_destination;
};
