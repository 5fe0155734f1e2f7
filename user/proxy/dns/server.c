/* The socket of the session's resolver. */
#include <resolv.h>

#include "proxy/proxy.h"
#include "proxy/state.h"
#include "proxy/transport/lookup_thread.h"

#define MAX_FORWARDED 256

typedef struct {
    uv_udp_t socket;
    Proxy *proxy;
    size_t forwarded_count;
} Server;

/* A query for a host that is not intercepted, which is forwarded to the system's name servers. */
typedef struct {
    Server *server;
    SocketAddress sender;
    Buffer query;
    unsigned char reply[4 * KIB];
    int length;
} Forward;

static void send_query(void *context)
{
    Forward *forward = context;
    struct __res_state state = {};
    if (res_ninit(&state) < 0)
        return;
    /* Pass the TC and AD flags through: the client retries over TCP itself. */
    state.options |= RES_IGNTC | RES_TRUSTAD;
    forward->length = res_nsend(&state, (const unsigned char *)forward->query.data, (int)forward->query.len,
                                forward->reply, sizeof(forward->reply));
    res_nclose(&state);
}

static void on_answered(void *context)
{
    Forward *forward = context;
    size_t length = forward->length > 0 ? size_min((size_t)forward->length, sizeof(forward->reply))
                                        : resolver_fail(buffer_bytes(&forward->query), forward->reply);
    uv_buf_t reply = uv_buf_init((char *)forward->reply, (unsigned)length);
    uv_udp_try_send(&forward->server->socket, &reply, 1, &forward->sender.any);
    forward->server->forwarded_count--;
    buffer_clear(&forward->query);
    free(forward);
}

static void forward_query(Server *server, Bytes query, const struct sockaddr *sender)
{
    if (server->forwarded_count == MAX_FORWARDED)
        return;
    server->forwarded_count++;
    Forward *forward = NEW(Forward);
    forward->server = server;
    memcpy(&forward->sender, sender,
           sender->sa_family == AF_INET ? sizeof(forward->sender.v4) : sizeof(forward->sender.v6));
    buffer_add(&forward->query, query);
    if (lookup_thread_submit(server->socket.loop, send_query, on_answered, forward) < 0)
        on_answered(forward);
}

static void get_query_buffer(uv_handle_t *, size_t, uv_buf_t *buffer)
{
    static char query[2 * DNS_MAX_BYTES];
    *buffer = uv_buf_init(query, sizeof(query));
}

static void on_query(uv_udp_t *socket, ssize_t received_length, const uv_buf_t *buffer,
                     const struct sockaddr *sender, unsigned)
{
    Server *server = socket->data;
    uint8_t reply[DNS_MAX_BYTES];
    if (received_length <= 0)
        return;
    Bytes query = {buffer->base, (size_t)received_length};
    size_t length = resolver_answer(&server->proxy->resolver, query, reply);
    if (length == RESOLVER_FORWARDS)
        forward_query(server, query, sender);
    else if (length > 0)
        uv_udp_try_send(socket, &(uv_buf_t){(char *)reply, length}, 1, sender);
}

int proxy_serve_names(Proxy *proxy, int fd)
{
    Server *server = NEW(Server);
    server->proxy = proxy;
    server->socket.data = server;
    TRY(uv_udp_init(proxy->streams.loop, &server->socket));
    TRY(uv_udp_open(&server->socket, fd));
    return uv_udp_recv_start(&server->socket, get_query_buffer, on_query);
}
