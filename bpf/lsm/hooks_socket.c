/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Unix sockets, and the network of a session whose policy lists hosts. */
#include <linux/in.h>
#include <linux/in6.h>

#include <bpf/bpf_endian.h>

#include "bpf/lsm/guard.h"

#define FAMILY_V4 2
#define FAMILY_V6 10
#define FAMILY_PACKET 17
#define TYPE_STREAM 1
#define DNS_PORT 53

int evaluate_socket(struct scratch *scratch);
GLOBAL int evaluate_socket(struct scratch *scratch)
{
    if (!scratch)
        return CAUSE_SOCKET;
    const struct access_request *request = &scratch->request;
    __u64 address = PEEK(unix_sock, request->target_object, addr);
    /* One without an address is the other end of a pair that the session was given. */
    if (!address || scratch->flags & SESSION_SANDBOXED ||
        session_contains(scratch, PEEK(sock, request->target_object, sk_cgrp_data.cgroup)))
        return CAUSE_NONE;
    if (request->path.dentry) {
        int cause = evaluate_path(scratch);
        if (cause || scratch->match_result.state.denied[GRANT_SOCKET])
            return cause;
    } else {
        /* After the family and the leading NUL. */
        __u8 size = (__u8)(PEEK(unix_address, address, len) - 3) % 128;
        bpf_probe_read_kernel(scratch->event.text, size, ADDRESS(address + OFFSET(unix_address, name) + 3));
        scratch->event.abstract = size;
    }
    return scratch->flags & SESSION_ALL_SOCKETS ? CAUSE_NONE : CAUSE_SOCKET;
}

INLINE int check_socket(const struct sock *other)
{
    if (!guard_mode())
        return 0;
    __u64 socket = pointer_to_address(other);
    struct access_request request = {
        .path = {PEEK(unix_sock, socket, path.mnt) - OFFSET(mount, mnt),
                 PEEK(unix_sock, socket, path.dentry)},
        .target_object = socket,
        .kind = KIND_NET,
    };
    return evaluate_request(&request, evaluate_socket);
}

HOOK(unix_stream_connect)
{
    return check_socket(ARGUMENT(sock, 1));
}

HOOK(unix_may_send)
{
    return check_socket(ARGUMENT(socket, 1)->sk);
}

INLINE int evaluate_missing_proxy(struct scratch *scratch)
{
    return scratch->flags & SESSION_NEEDS_PROXY && !(get_ancestor_modes() & MODE_PROXIED) ? CAUSE_NO_PROXY
                                                                                          : CAUSE_NONE;
}

HOOK(socket_create)
{
    int family = (int)arguments[0], for_kernel = (int)arguments[3];
    if (for_kernel || (family != FAMILY_V4 && family != FAMILY_V6 && family != FAMILY_PACKET) ||
        !guard_mode())
        return 0;
    return evaluate_request(&(struct access_request){.kind = KIND_NET}, evaluate_missing_proxy);
}

int evaluate_address(struct scratch *scratch);
GLOBAL int evaluate_address(struct scratch *scratch)
{
    union {
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } peer;
    if (!scratch || !(scratch->flags & SESSION_NO_NETWORK) ||
        bpf_probe_read_kernel(&peer, sizeof(peer), ADDRESS(scratch->request.target_object)))
        return CAUSE_NONE;
    __u32 *words = peer.v6.sin6_addr.s6_addr32;
    if (peer.v4.sin_family == FAMILY_V4)
        peer.v6.sin6_addr =
            (struct in6_addr){.s6_addr32 = {0, 0, bpf_htonl(0xffff), peer.v4.sin_addr.s_addr}};
    else if (peer.v4.sin_family != FAMILY_V6)
        return CAUSE_NONE;
    __builtin_memcpy(scratch->event.address, words, sizeof(scratch->event.address));
    scratch->event.number = bpf_ntohs(peer.v4.sin_port);
    bool loopback = !words[0] && !words[1] &&
                    (words[2] == bpf_htonl(0xffff) ? bpf_ntohl(words[3]) >> 24 == 127
                                                   : !words[2] && words[3] == bpf_htonl(1));
    bool dns = scratch->event.number == DNS_PORT;
    /* Unless this is an audit, bpf/redirect redirects TCP and DNS to the proxy. */
    bool is_redirected = !(scratch->flags & SESSION_AUDIT) && (dns || scratch->request.stream);
    return is_redirected || (loopback && !dns) ? CAUSE_NONE : CAUSE_NETWORK;
}

HOOK(socket_connect)
{
    if (!guard_mode())
        return 0;
    return evaluate_request(
        &(struct access_request){.target_object = pointer_to_address(ADDRESS(arguments[1])),
                                 .kind = KIND_NET,
                                 .stream = ARGUMENT(socket, 0)->type == TYPE_STREAM},
        evaluate_address);
}
