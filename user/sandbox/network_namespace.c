#include "sandbox/network_namespace.h"

#include <limits.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>

#include "os/file.h"

static int set_address(int fd, unsigned long request, uint32_t address)
{
    struct ifreq interface = {.ifr_name = "lo:0"};
    struct sockaddr_in value = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(address)};
    memcpy(&interface.ifr_addr, &value, sizeof(value));
    return negative_errno(ioctl(fd, request, &interface));
}

int network_namespace_enter(const SandboxSpec *spec, int *ret_resolver)
{
    TRY(negative_errno(unshare(CLONE_NEWNET | CLONE_NEWIPC)));
    AUTO(close) int fd = negative_errno(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    TRY(fd);
    TRY(negative_errno(ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP})));
    /* With AI_ADDRCONFIG, getaddrinfo() also needs a configured address other than 127.0.0.1. */
    TRY(set_address(fd, SIOCSIFADDR, spec->resolver_address));
    TRY(set_address(fd, SIOCSIFNETMASK, spec->synthetic_netmask));

    SocketAddress address;
    Endpoint endpoint = {.address = address_from_v4(spec->resolver_address), .port = 53};
    socklen_t size = endpoint_to_socket(&endpoint, &address);
    TRY(negative_errno(bind(fd, &address.any, size)));
    *ret_resolver = TAKE_FD(fd);
    return 0;
}

/* Frees `content`. */
static void add_override(FileOverrides *overrides, const char *path, char *content)
{
    FileOverride override = {.path = path_resolve(path)};
    if (override.path)
        buffer_add_text(&VEC_PUSH(overrides, override)->content, content);
    free(content);
}

void network_namespace_add_synthetic_addresses(const SandboxSpec *spec)
{
    char resolver[INET6_ADDRSTRLEN], name[HOST_NAME_MAX + 1] = "";
    Address address = address_from_v4(spec->resolver_address);
    address_format(&address, resolver);
    gethostname(name, sizeof(name) - 1);
    add_override(spec->overrides, "/etc/resolv.conf", xasprintf("nameserver %s\n", resolver));
    add_override(spec->overrides, "/etc/hosts", xasprintf("127.0.0.1 localhost %s\n::1 localhost\n", name));
}
