#include "sandbox/port_forward.h"

#include <netinet/tcp.h>
#include <pthread.h>
#include <stdatomic.h>

#include "os/address.h"
#include "os/file.h"

#define MAX_CONNECTIONS 1024
#define STACK_SIZE (256 * KIB)

static atomic_int connections;

static int open_on_loopback(bool v6, uint16_t port, bool listens)
{
    SocketAddress address;
    socklen_t size = endpoint_to_socket(
        &(Endpoint){.address = v6 ? in6addr_loopback : address_from_v4(INADDR_LOOPBACK), .port = port},
        &address);
    AUTO(close) int fd = negative_errno(socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    TRY(fd);
    (void)setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    (void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    TRY(negative_errno(listens ? bind(fd, &address.any, size) : connect(fd, &address.any, size)));
    if (listens)
        TRY(negative_errno(listen(fd, SOMAXCONN)));
    return TAKE_FD(fd);
}

static uint16_t parse_port(const char **text)
{
    char *end;
    unsigned long port = strtoul(*text, &end, 10);
    *text = end;
    return port > UINT16_MAX ? 0 : (uint16_t)port;
}

int port_forward_listen(const char *text, Diagnostics *diagnostics, PublishedPorts *into)
{
    const char *rest = text;
    uint16_t host_side = parse_port(&rest), session_side = host_side;
    if (*rest == ':') {
        rest++;
        session_side = parse_port(&rest);
    }
    if (!host_side || !session_side || *rest)
        return diagnostics_set_error(diagnostics, -EINVAL,
                                     "--publish takes PORT or HOST_PORT:PORT, not \"%s\"", text);
    for (int v6 = 0; v6 < 2; v6++) {
        int fd = open_on_loopback(v6, host_side, true);
        if (fd >= 0)
            VEC_PUSH(into, (PublishedPort){.listener = fd, .port = session_side});
        else if (!v6 || fd == -EADDRINUSE) /* not every machine has IPv6 */
            return diagnostics_set_errno(diagnostics, fd, "cannot publish port %u", host_side);
    }
    return 0;
}

static int start_thread(void *(*work)(void *), void *argument, int state, pthread_t *ret)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_attr_setdetachstate(&attributes, state);
    int error = pthread_create(ret, &attributes, work, argument);
    pthread_attr_destroy(&attributes);
    return -error;
}

/* `argument` is an array of a descriptor to read and one to write. After a failure, the other direction ends
 * too. */
static void *copy_stream(void *argument)
{
    const int *ends = argument;
    char bytes[64 * KIB];
    ssize_t size;
    while ((size = read(ends[0], bytes, sizeof(bytes))) > 0 &&
           fd_write_all(ends[1], (Bytes){bytes, (size_t)size}) >= 0)
        continue;
    shutdown(ends[1], size == 0 ? SHUT_WR : SHUT_RDWR);
    return NULL;
}

/* `argument` is a PublishedPort whose descriptor is a connection. Frees both. */
static void *forward_connection(void *argument)
{
    AUTO(free) PublishedPort *connection = argument;
    AUTO(close) int host_side = connection->listener;
    AUTO(close) int session_side = open_on_loopback(false, connection->port, false);
    if (session_side < 0)
        session_side = open_on_loopback(true, connection->port, false);
    int response_ends[] = {session_side, host_side};
    pthread_t other;
    if (session_side >= 0 && start_thread(copy_stream, response_ends, PTHREAD_CREATE_JOINABLE, &other) >= 0) {
        copy_stream((int[]){host_side, session_side});
        pthread_join(other, NULL);
    }
    connections--;
    return NULL;
}

static void *accept_connections(void *argument)
{
    const PublishedPort *published = argument;
    for (;;) {
        int fd = connections < MAX_CONNECTIONS ? accept4(published->listener, NULL, NULL, SOCK_CLOEXEC) : -1;
        if (fd < 0) {
            usleep(10000);
            continue;
        }
        PublishedPort *connection = NEW(PublishedPort);
        *connection = (PublishedPort){.listener = fd, .port = published->port};
        connections++;
        if (start_thread(forward_connection, connection, PTHREAD_CREATE_DETACHED, &(pthread_t){}) < 0) {
            connections--;
            close(fd);
            free(connection);
        }
    }
    return NULL;
}

int port_forward_start(const PublishedPorts *ports)
{
    VEC_EACH(published, ports)
        TRY(start_thread(accept_connections, published, PTHREAD_CREATE_DETACHED, &(pthread_t){}));
    return 0;
}
