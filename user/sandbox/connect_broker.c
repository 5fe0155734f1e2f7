#include "sandbox/connect_broker.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/sockios.h>
#include <poll.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "ipc/channel.h"
#include "os/file.h"
#include "sandbox/connect_call.h"
#include "sandbox/peer_credentials.h"

#define SIOCUNIXFILE SIOCPROTOPRIVATE /* linux/un.h clashes with sys/un.h */

typedef struct {
    const SandboxSpec *spec;
    int channel;
    uint64_t network_namespace;
    pthread_mutex_t lock; /* for the fields below */
    int listener;         /* accepts the connections that go to the proxy */
    Descriptors own_sockets;
    const Network *network;
} Broker;

static Broker the_broker = {.lock = PTHREAD_MUTEX_INITIALIZER, .listener = -1};

typedef union {
    SocketAddress ip;
    struct sockaddr_un local;
    struct sockaddr_storage storage;
} AnyAddress;

static void unlock_auto(pthread_mutex_t **lock)
{
    pthread_mutex_unlock(*lock);
}

#define LOCK(broker) \
    AUTO(unlock) pthread_mutex_t *held = &(broker)->lock; \
    pthread_mutex_lock(held)

static int get_socket_option(int fd, int option)
{
    int value;
    TRY(negative_errno(getsockopt(fd, SOL_SOCKET, option, &value, &(socklen_t){sizeof(value)})));
    return value;
}

static void record_listener(Broker *broker, const Caller *caller)
{
    AUTO(close) int socket = caller_get_fd(caller, (int)caller->call.data.args[0]);
    int file =
        socket >= 0 && get_socket_option(socket, SO_DOMAIN) == AF_UNIX ? ioctl(socket, SIOCUNIXFILE) : -1;
    if (file < 0)
        return;
    /* Holding each file open keeps its inode number from being given to one of the host's. */
    LOCK(broker);
    size_t kept = 0;
    VEC_EACH(known, &broker->own_sockets) {
        struct stat status;
        if (fstat(*known, &status) == 0 && status.st_nlink > 0)
            broker->own_sockets.items[kept++] = *known;
        else
            close(*known);
    }
    broker->own_sockets.len = kept;
    VEC_PUSH(&broker->own_sockets, file);
}

static bool is_own_socket(Broker *broker, const struct stat *target)
{
    LOCK(broker);
    VEC_EACH(known, &broker->own_sockets) {
        struct stat status;
        if (fstat(*known, &status) == 0 && status.st_dev == target->st_dev && status.st_ino == target->st_ino)
            return true;
    }
    return false;
}

static bool may_reach_host_socket(Broker *broker, const char *link)
{
    LOCK(broker);
    char path[PATH_MAX] = "";
    if (readlink(link, path, sizeof(path) - 1) < 0)
        return false;
    if (network_allows_socket(broker->network, path))
        return true;
    message_send(broker->channel, (Message){.type = SANDBOX_BLOCKED, .text = path}, -1);
    return false;
}

/* Opens a socket's file as the calling process would find it. */
static int open_as_caller(const Caller *caller, const char *path)
{
    AUTO(free) char *root_path = xasprintf("/proc/%u/root", caller->call.pid);
    AUTO(free) char *directory_path = xasprintf("/proc/%u/cwd", caller->call.pid);
    char directory[PATH_MAX] = "";
    if (path[0] != '/')
        TRY(negative_errno(readlink(directory_path, directory, sizeof(directory) - 1)));
    AUTO(free) char *absolute = xasprintf("%s/%s", directory, path);
    AUTO(close) int root = negative_errno(open(root_path, O_PATH | O_CLOEXEC));
    TRY(root);
    return open_in_root(root, absolute);
}

/* A socket file in /tmp or the home outlasts its session, and a server replaces it only after ECONNREFUSED.
 * The probe is a datagram socket, so that a running server gets no connection. */
static bool is_stale_socket(const struct sockaddr_un *address)
{
    AUTO(close) int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return connect(probe, (const struct sockaddr *)address, sizeof(*address)) < 0 && errno == ECONNREFUSED;
}

static int connect_local(Broker *broker, const Caller *caller, int socket, const char *path)
{
    AUTO(close) int file = open_as_caller(caller, path);
    TRY(file);
    struct stat status;
    TRY(negative_errno(fstat(file, &status)));
    if (!S_ISSOCK(status.st_mode))
        return status.st_mode & 0777 ? -ECONNREFUSED : -EACCES;
    AUTO(free) char *link = fd_path(file);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, link, strlen(link));
    if (is_stale_socket(&address))
        return -ECONNREFUSED;
    bool is_own = is_own_socket(broker, &status);
    if (!is_own && !may_reach_host_socket(broker, link))
        return -EACCES;
    ConnectCall call = {.socket = socket,
                        .address = (struct sockaddr *)&address,
                        .address_size = sizeof(address),
                        .has_session_peer = is_own};
    return connect_call_make(caller, &call);
}

static bool is_port_bound(const Endpoint *endpoint)
{
    SocketAddress address;
    socklen_t size = endpoint_to_socket(endpoint, &address);
    AUTO(close) int probe = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    (void)setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    return bind(probe, &address.any, size) < 0 && errno == EADDRINUSE;
}

static uint64_t get_network_namespace(int socket)
{
    uint64_t cookie = 0;
    (void)getsockopt(socket, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &(socklen_t){sizeof(cookie)});
    return cookie;
}

/* A nested sandbox can have a network namespace of its own, with its own localhost and no route to the proxy.
 */
static bool is_in_session_network(int socket)
{
    return get_network_namespace(socket) == the_broker.network_namespace;
}

static int get_local_endpoint(int socket, Endpoint *ret)
{
    SocketAddress address;
    socklen_t size = sizeof(address);
    TRY(negative_errno(getsockname(socket, &address.any, &size)));
    return endpoint_from_socket(&address.any, size, ret) ? 0 : -EAFNOSUPPORT;
}

/* Listens on a port of the kernel's choice, for IPv6 too where there is any. */
static int open_listener(void)
{
    AUTO(close) int listener = socket(AF_INET6, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener < 0)
        listener = negative_errno(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    TRY(listener);
    TRY(negative_errno(listen(listener, SOMAXCONN)));
    return TAKE_FD(listener);
}

/* Accepts the peer of `socket` from `listener`, and closes any other pending connection. */
static int accept_from(int listener, int socket)
{
    Endpoint expected, peer;
    TRY(get_local_endpoint(socket, &expected));
    while (poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, 1000) > 0) {
        SocketAddress address;
        socklen_t size = sizeof(address);
        AUTO(close) int accepted = negative_errno(accept4(listener, &address.any, &size, SOCK_CLOEXEC));
        TRY(accepted);
        if (endpoint_from_socket(&address.any, size, &peer) && peer.port == expected.port)
            return TAKE_FD(accepted);
    }
    return -ETIMEDOUT;
}

/* Blocks only the calling thread, for as long as the supervisor takes: each request has its own reply socket.
 */
static bool request_admission(const Broker *broker, const Endpoint *destination)
{
    int ends[2];
    if (channel_open(ends) < 0)
        return false;
    AUTO(close) int reply_socket = ends[0];
    AUTO(message_clear) ReceivedMessage reply = MESSAGE_NONE;
    message_send(broker->channel, (Message){.type = SANDBOX_MAY_CONNECT, .endpoint = *destination}, ends[1]);
    close(ends[1]);
    return message_receive(reply_socket, 0, &reply) >= 0 && reply.body.number;
}

static int connect_to_proxy(Broker *broker, int socket, int family, const Endpoint *destination)
{
    LOCK(broker);
    if (broker->listener < 0)
        broker->listener = open_listener();
    Endpoint listener;
    TRY(get_local_endpoint(broker->listener, &listener));
    /* A synthetic address is local, so the caller still sees it as its peer. */
    uint32_t mask = broker->spec->synthetic_netmask;
    bool is_synthetic =
        (address_to_v4(&destination->address) & mask) == (broker->spec->resolver_address & mask);
    Address loopback =
        IN6_IS_ADDR_V4MAPPED(&destination->address) ? address_from_v4(INADDR_LOOPBACK) : in6addr_loopback;
    listener.address = is_synthetic ? destination->address : loopback;
    SocketAddress address = {
        .v6 = {.sin6_family = AF_INET6, .sin6_port = htons(listener.port), .sin6_addr = listener.address}};
    socklen_t size = family == AF_INET6 ? sizeof(address.v6) : endpoint_to_socket(&listener, &address);

    int r = negative_errno(connect(socket, &address.any, size));
    if (r < 0 && r != -EINPROGRESS)
        return r;
    AUTO(close) int accepted = accept_from(broker->listener, socket);
    TRY(accepted);
    TRY(message_send(broker->channel, (Message){.type = SANDBOX_CONNECTED, .endpoint = *destination},
                     accepted));
    return r;
}

static int connect_for_caller(Broker *broker, const Caller *caller)
{
    AUTO(close) int socket = caller_get_fd(caller, (int)caller->call.data.args[0]);
    TRY(socket);
    AnyAddress address = {.storage = {}};
    socklen_t size = (socklen_t)caller->call.data.args[2];
    if (size >= sizeof(address))
        size = sizeof(address) - 1;
    TRY(caller_read(caller, 1, &address, size));
    if (!caller_is_waiting(caller))
        return -ESRCH;

    int family = get_socket_option(socket, SO_DOMAIN), protocol = get_socket_option(socket, SO_PROTOCOL);
    TRY(family);
    if (family == AF_UNIX && address.local.sun_family == AF_UNIX && address.local.sun_path[0])
        return connect_local(broker, caller, socket,
                             (const char *)&address + offsetof(struct sockaddr_un, sun_path));

    /* A second connect() only asks how the first one went. */
    SocketAddress peer;
    Endpoint destination;
    if ((protocol == IPPROTO_TCP || protocol == IPPROTO_MPTCP) && family != AF_NETLINK &&
        endpoint_from_socket(&address.ip.any, size, &destination) &&
        getpeername(socket, &peer.any, &(socklen_t){sizeof(peer)}) < 0) {
        bool loopback = address_is_loopback(&destination.address);
        if (is_in_session_network(socket) && !(loopback && is_port_bound(&destination)) &&
            request_admission(broker, &destination))
            return connect_to_proxy(broker, socket, family, &destination);
        if (!loopback)
            return -ECONNREFUSED;
    }
    /* An abstract Unix socket belongs to a network namespace, so it is the session's. */
    ConnectCall call = {.socket = socket,
                        .address = &address.ip.any,
                        .address_size = size,
                        .has_session_peer = family == AF_UNIX};
    return connect_call_make(caller, &call);
}

/* Replaces a datagram pair with a SOCK_SEQPACKET one, which keeps message boundaries but cannot send to an
 * address. */
static int make_socket_pair(const Caller *caller)
{
    int flags = (int)caller->call.data.args[1], ends[2], numbers[2];
    TRY(negative_errno(
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | (flags & SOCK_NONBLOCK), 0, ends)));
    for (size_t i = 0; i < 2; i++) {
        numbers[i] = caller_add_fd(caller, ends[i], flags & SOCK_CLOEXEC, 0);
        close(ends[i]);
    }
    TRY(numbers[0]);
    TRY(numbers[1]);
    return caller_write(caller, 3, numbers, sizeof(numbers));
}

int connect_broker_handle(const Caller *caller)
{
    switch (caller->call.data.nr) {
    case SYS_connect:
        return connect_for_caller(&the_broker, caller);
    case SYS_socketpair:
        return make_socket_pair(caller);
    case SYS_getsockopt:
        return peer_credentials_handle(caller);
    case SYS_listen:
        record_listener(&the_broker, caller);
        return CALL_CONTINUE;
    default:
        return -ENOSYS;
    }
}

int connect_broker_init(const SandboxSpec *spec, int channel)
{
    the_broker.spec = spec;
    the_broker.network = &spec->policy->network;
    the_broker.channel = channel;
    AUTO(close) int probe = negative_errno(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    TRY(probe);
    the_broker.network_namespace = get_network_namespace(probe);
    return connect_call_init();
}

void broker_set_network(const Network *network)
{
    LOCK(&the_broker);
    the_broker.network = network;
}
