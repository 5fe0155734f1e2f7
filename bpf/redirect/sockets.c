/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Redirects a cgroup's connections and DNS queries to its supervisor. Each session has its own copy. */
#include <linux/bpf.h>
#include <linux/in.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "bpf/include/layout.h"
#include "bpf/include/linkage.h"
#include "bpf/redirect/layout.h"
#include "vmlinux/kernel.h"

#define PROGRAM(section, name, type) \
    int name(struct type *context);             /* NOLINT(bugprone-macro-parentheses) */ \
    SEC(section) int name(struct type *context) /* NOLINT(bugprone-macro-parentheses) */

#define REFUSE 0
#define ALLOW 1
#define TYPE_STREAM 1
#define LOOPBACK_DEVICE 1
#define DNS_PORT 53
#define MAPPED bpf_htonl(0xffff)

char LICENSE[] SEC("license") = "Dual BSD/GPL";

struct redirect_config config;

struct {
    __uint(type, BPF_MAP_TYPE_SK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct redirect_endpoint);
} original_destination SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 17);
} notices SEC(".maps");

/* The verifier wants each field of a context read on its own, and only those of the hook's family. */
INLINE struct redirect_endpoint get_peer(volatile struct bpf_sock_addr *call, bool v6)
{
    __u16 port = (__u16)call->user_port;
    if (!v6)
        return (struct redirect_endpoint){{0, 0, MAPPED, call->user_ip4}, port};
    return (struct redirect_endpoint){
        {call->user_ip6[0], call->user_ip6[1], call->user_ip6[2], call->user_ip6[3]}, port};
}

INLINE void set_peer(volatile struct bpf_sock_addr *call, bool v6, const struct redirect_endpoint *peer)
{
    call->user_port = peer->port;
    if (!v6) {
        call->user_ip4 = peer->address[3];
        return;
    }
    call->user_ip6[0] = peer->address[0];
    call->user_ip6[1] = peer->address[1];
    call->user_ip6[2] = peer->address[2];
    call->user_ip6[3] = peer->address[3];
}

INLINE bool is_v4(const struct redirect_endpoint *peer)
{
    return !peer->address[0] && !peer->address[1] && peer->address[2] == MAPPED;
}

INLINE __u32 get_loopback(const struct redirect_endpoint *peer)
{
    return bpf_htonl(is_v4(peer) ? INADDR_LOOPBACK : 1);
}

INLINE bool is_loopback(const struct redirect_endpoint *peer)
{
    if (is_v4(peer))
        return bpf_ntohl(peer->address[3]) >> 24 == IN_LOOPBACKNET;
    return !peer->address[0] && !peer->address[1] && !peer->address[2] && peer->address[3] == bpf_htonl(1);
}

/* These loops go through bpf_loop(), or each attach would wait for the verifier to walk every round. It
 * returns how many it ran, so one round too many is run, which is reached only without a match. */
static long try_redirect_address(__u32 index, const struct redirect_endpoint *peer)
{
    const __u32 *address = config.redirect_addresses[index % REDIRECT_MAX_ADDRESSES];
    if ((address[0] ^ peer->address[0]) | (address[1] ^ peer->address[1]) | (address[2] ^ peer->address[2]) |
        (address[3] ^ peer->address[3]))
        return 0;
    return 1;
}

int is_redirect_address(const struct redirect_endpoint *peer);
GLOBAL int is_redirect_address(const struct redirect_endpoint *peer)
{
    if (!peer || (is_v4(peer) && (peer->address[3] & config.synthetic_netmask) == config.synthetic_network))
        return true;
    struct redirect_endpoint copy = *peer;
    __u32 count = config.redirect_address_count;
    return bpf_loop(count + 1, try_redirect_address, &copy, 0) <= count;
}

static long try_ancestor(__u32 index, struct cgroup *const *cgroup)
{
    struct cgroup *ancestor;
    bpf_probe_read_kernel(&ancestor, sizeof(void *), &(*cgroup)->ancestors[0] + index + 1);
    return BPF_CORE_READ(ancestor, kn, id) == config.cgroup;
}

int belongs_to_session(__u64 socket);
GLOBAL int belongs_to_session(__u64 socket)
{
    struct cgroup *cgroup =
        BPF_CORE_READ((struct sock *)socket, sk_cgrp_data.cgroup); /* NOLINT(performance-no-int-to-ptr) */
    __u32 levels = (__u32)BPF_CORE_READ(cgroup, level);
    return bpf_loop(levels + 1, try_ancestor, &cgroup, 0) <= levels;
}

INLINE bool has_external_listener(struct bpf_sock_addr *call, const struct redirect_endpoint *peer,
                                  bool stream)
{
    struct bpf_sock_tuple tuple = {};
    __u32 size = is_v4(peer) ? sizeof(tuple.ipv4) : sizeof(tuple.ipv6);
    if (is_v4(peer)) {
        tuple.ipv4.saddr = tuple.ipv4.daddr = peer->address[3];
        tuple.ipv4.dport = peer->port;
    } else {
        tuple.ipv6.saddr[3] = tuple.ipv6.daddr[3] = peer->address[3];
        tuple.ipv6.dport = peer->port;
    }
    struct bpf_sock *server = stream ? bpf_sk_lookup_tcp(call, &tuple, size, (__u64)BPF_F_CURRENT_NETNS, 0)
                                     : bpf_sk_lookup_udp(call, &tuple, size, (__u64)BPF_F_CURRENT_NETNS, 0);
    if (!server)
        return false;
    __u64 number;
    struct bpf_sock *copy = server;
    bpf_probe_read_kernel(&number, sizeof(number), &copy);
    bpf_sk_release(server);
    return !belongs_to_session(number);
}

INLINE bool is_exempt(struct bpf_sock_addr *call, const struct redirect_endpoint *peer, bool stream)
{
    if (!stream && peer->port == bpf_htons(DNS_PORT))
        return false;
    bool is_selected = config.mode == REDIRECT_ALL || is_redirect_address(peer);
    if (!is_loopback(peer))
        return !is_selected && !(stream && config.mode == REDIRECT_TCP);
    __u16 resolver = is_v4(peer) ? config.listen_ports[0][0] : config.listen_ports[0][1];
    return !is_selected || (!stream && peer->port == resolver && peer->address[3] == get_loopback(peer)) ||
           !has_external_listener(call, peer, stream);
}

INLINE int redirect(struct bpf_sock_addr *call, bool v6)
{
    /* Another namespace has no way to the supervisor. keep_inside() decides about it. */
    if (bpf_get_netns_cookie(call) != config.network_namespace)
        return ALLOW;
    struct redirect_endpoint peer = get_peer(call, v6);
    bool stream = call->type == TYPE_STREAM;
    if (!peer.address[3] && (is_v4(&peer) || !(peer.address[0] | peer.address[1] | peer.address[2]))) {
        peer.address[3] = get_loopback(&peer); /* where the unspecified address leads */
        set_peer(call, v6, &peer);
    }
    if (is_exempt(call, &peer, stream)) {
        if (stream)
            bpf_sk_storage_delete(&original_destination, call->sk);
        return ALLOW;
    }
    if (!stream && peer.port != bpf_htons(DNS_PORT))
        return REFUSE;

    struct redirect_endpoint *original =
        bpf_sk_storage_get(&original_destination, call->sk, NULL, BPF_SK_STORAGE_GET_F_CREATE);
    __u16 listen_port = stream ? (is_v4(&peer) ? config.listen_ports[1][0] : config.listen_ports[1][1])
                               : (is_v4(&peer) ? config.listen_ports[0][0] : config.listen_ports[0][1]);
    if (!original || !listen_port)
        return REFUSE;
    *original = peer;
    set_peer(
        call, v6,
        &(struct redirect_endpoint){{0, 0, is_v4(&peer) ? MAPPED : 0, get_loopback(&peer)}, listen_port});
    return ALLOW;
}

/* Shows the caller its original destination in place of the supervisor. */
INLINE int restore(struct bpf_sock_addr *call, bool v6)
{
    const struct redirect_endpoint *original = bpf_sk_storage_get(&original_destination, call->sk, NULL, 0);
    struct redirect_endpoint peer = get_peer(call, v6);
    if (original && is_loopback(&peer) &&
        (call->type == TYPE_STREAM || peer.port == config.listen_ports[0][0] ||
         peer.port == config.listen_ports[0][1]))
        set_peer(call, v6, original);
    return ALLOW;
}

/* clang-format off */
PROGRAM("cgroup/connect4", connect4, bpf_sock_addr)         { return redirect(context, false); }
PROGRAM("cgroup/connect6", connect6, bpf_sock_addr)         { return redirect(context, true); }
PROGRAM("cgroup/sendmsg4", sendmsg4, bpf_sock_addr)         { return redirect(context, false); }
PROGRAM("cgroup/sendmsg6", sendmsg6, bpf_sock_addr)         { return redirect(context, true); }
PROGRAM("cgroup/recvmsg4", recvmsg4, bpf_sock_addr)         { return restore(context, false); }
PROGRAM("cgroup/recvmsg6", recvmsg6, bpf_sock_addr)         { return restore(context, true); }
PROGRAM("cgroup/getpeername4", getpeername4, bpf_sock_addr) { return restore(context, false); }
PROGRAM("cgroup/getpeername6", getpeername6, bpf_sock_addr) { return restore(context, true); }
/* clang-format on */

/* Only now does the socket have the port by which the supervisor can identify it. */
PROGRAM("sockops", announce, bpf_sock_ops)
{
    struct bpf_sock *socket = context->sk;
    const struct redirect_endpoint *original =
        context->op == BPF_SOCK_OPS_TCP_CONNECT_CB && socket
            ? bpf_sk_storage_get(&original_destination, socket, NULL, 0)
            : NULL;
    if (!original)
        return ALLOW;
    const volatile struct bpf_sock_ops *own = context;
    struct redirect_notice notice = {{{0, 0, MAPPED, own->local_ip4}, bpf_htons((__u16)own->local_port)},
                                     *original};
    if (!is_v4(original))
        notice.source = (struct redirect_endpoint){
            {own->local_ip6[0], own->local_ip6[1], own->local_ip6[2], own->local_ip6[3]}, notice.source.port};
    bpf_ringbuf_output(&notices, &notice, sizeof(notice), BPF_RB_NO_WAKEUP);
    return ALLOW;
}

/* For whatever the hooks above do not see: raw sockets, other protocols, other namespaces. */
PROGRAM("cgroup_skb/egress", keep_inside, __sk_buff)
{
    if (context->ifindex == LOOPBACK_DEVICE || config.mode == REDIRECT_LISTED)
        return ALLOW;
    struct bpf_sock *socket = context->sk;
    if (!socket || socket->state == BPF_TCP_SYN_SENT)
        return !socket && config.mode == REDIRECT_TCP;
    if (config.mode == REDIRECT_TCP || !config.serves)
        return config.mode == REDIRECT_TCP;
    /* Only a TCP connection that is being accepted or closed has no full socket. */
    const struct bpf_sock *full = bpf_sk_fullsock(socket);
    return !full || (full->type == TYPE_STREAM && full->protocol == IPPROTO_TCP);
}
