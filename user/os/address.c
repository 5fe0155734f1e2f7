#include "os/address.h"

Address address_from_v4(uint32_t host_order)
{
    return (Address){.s6_addr32 = {0, 0, htonl(0xffff), htonl(host_order)}};
}

uint32_t address_to_v4(const Address *address)
{
    return IN6_IS_ADDR_V4MAPPED(address) ? ntohl(address->s6_addr32[3]) : 0;
}

bool address_parse(const char *text, Address *ret)
{
    struct in_addr v4;
    if (text[strspn(text, "0123456789abcdefABCDEFxX.")] == '\0' && inet_aton(text, &v4)) {
        *ret = address_from_v4(ntohl(v4.s_addr));
        return true;
    }
    return inet_pton(AF_INET6, text, ret) == 1;
}

void address_format(const Address *address, char text[INET6_ADDRSTRLEN])
{
    if (IN6_IS_ADDR_V4MAPPED(address))
        inet_ntop(AF_INET, &address->s6_addr32[3], text, INET6_ADDRSTRLEN);
    else
        inet_ntop(AF_INET6, address, text, INET6_ADDRSTRLEN);
}

bool address_is_loopback(const Address *address)
{
    if (IN6_IS_ADDR_V4MAPPED(address))
        return address->s6_addr[12] == 127 || address->s6_addr[12] == 0;
    return IN6_IS_ADDR_LOOPBACK(address) || IN6_IS_ADDR_UNSPECIFIED(address);
}

bool address_is_special(const Address *address)
{
    /* The metadata services that are not link-local: Alibaba, Azure, Oracle, AWS (two) and Google. */
    static const char *const METADATA[] = {
        "100.100.100.200", "168.63.129.16", "192.0.0.192", "fd00:ec2::254", "fd00:ec2::23", "fd20:ce::254",
    };
    ARRAY_EACH(text, METADATA) {
        Address metadata;
        if (address_parse(*text, &metadata) && IN6_ARE_ADDR_EQUAL(address, &metadata))
            return true;
    }
    uint32_t v4 = address_to_v4(address);
    return address_is_loopback(address) || v4 >> 16 == 0xa9fe || IN_MULTICAST(v4) ||
           IN6_IS_ADDR_LINKLOCAL(address) || IN6_IS_ADDR_MULTICAST(address);
}

bool address_is_own(const Address *address)
{
    /* Connecting a datagram socket sends nothing, and selects a local destination as the source too. */
    SocketAddress peer, source;
    socklen_t size = endpoint_to_socket(&(Endpoint){.address = *address, .port = 9}, &peer);
    AUTO(close) int fd = socket(peer.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return errno != EAFNOSUPPORT;
    if (connect(fd, &peer.any, size) < 0)
        return false;
    Endpoint local;
    return getsockname(fd, &source.any, &size) < 0 || !endpoint_from_socket(&source.any, size, &local) ||
           IN6_ARE_ADDR_EQUAL(&local.address, address);
}

bool endpoint_from_socket(const struct sockaddr *socket_address, size_t size, Endpoint *ret)
{
    SocketAddress copy = {.v6 = {}};
    memcpy(&copy, socket_address, size_min(size, sizeof(copy)));
    if (copy.any.sa_family == AF_INET && size >= sizeof(copy.v4))
        *ret = (Endpoint){address_from_v4(ntohl(copy.v4.sin_addr.s_addr)), ntohs(copy.v4.sin_port)};
    else if (copy.any.sa_family == AF_INET6 && size >= offsetof(struct sockaddr_in6, sin6_scope_id))
        *ret = (Endpoint){copy.v6.sin6_addr, ntohs(copy.v6.sin6_port)};
    else
        return false;
    return true;
}

socklen_t endpoint_to_socket(const Endpoint *endpoint, SocketAddress *ret)
{
    if (IN6_IS_ADDR_V4MAPPED(&endpoint->address)) {
        ret->v4 = (struct sockaddr_in){
            .sin_family = AF_INET,
            .sin_port = htons(endpoint->port),
            .sin_addr.s_addr = endpoint->address.s6_addr32[3],
        };
        return sizeof(ret->v4);
    }
    ret->v6 = (struct sockaddr_in6){
        .sin6_family = AF_INET6,
        .sin6_port = htons(endpoint->port),
        .sin6_addr = endpoint->address,
    };
    return sizeof(ret->v6);
}
