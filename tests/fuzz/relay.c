/* The whole proxy, between a client and a host on loopback that both say what the input says. */
#include <sys/socket.h>

#include "fuzz.h"
#include "proxy/proxy.h"

#define STEP_END "~~"

typedef struct {
    int client, host;
    Buffer received; /* by the client */
} Relay;

static int listener;
static Endpoint address;

static void listen_once(void)
{
    SocketAddress bound;
    socklen_t size = endpoint_to_socket(&(Endpoint){.address = address_from_v4(INADDR_LOOPBACK)}, &bound);
    if (listener)
        return;
    listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    assert(bind(listener, &bound.any, size) == 0 && listen(listener, SOMAXCONN) == 0);
    assert(getsockname(listener, &bound.any, &size) == 0 && endpoint_from_socket(&bound.any, size, &address));
}

static void reset_socket(int *fd)
{
    setsockopt(*fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    close_auto(fd);
    *fd = -1;
}

static void run_loop(Relay *relay)
{
    static char ignored[64 * KIB];
    for (int iteration = 0; iteration < 4; iteration++) {
        uv_run(uv_default_loop(), UV_RUN_NOWAIT);
        int next = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (next >= 0) {
            reset_socket(&relay->host);
            relay->host = next;
        }
    }
    (void)recv(relay->host, ignored, sizeof(ignored), 0);
    ssize_t length = recv(relay->client, buffer_reserve(&relay->received, 4 * KIB), 4 * KIB, 0);
    buffer_commit(&relay->received, length > 0 ? (size_t)length : 0);
}

/* Each step starts with its sender, "c" (client) or "h" (host); a capital also shuts its output down. */
static void run_script(Bytes opening, Bytes input)
{
    int ends[2];
    listen_once();
    assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0);
    Relay relay = {.client = ends[0], .host = -1};
    bool is_given = false;
    proxy_accept(shared_proxy(), ends[1], &address);
    send(relay.client, opening.data, opening.len, 0);
    while (input.len > 0) {
        unsigned sender = take_choice(&input);
        const char *end = memmem(input.data, input.len, STEP_END, strlen(STEP_END));
        Bytes step = bytes_truncate(input, end ? (size_t)(end - input.data) : input.len);
        input = bytes_skip(input, end ? step.len + strlen(STEP_END) : step.len);
        int fd = sender & 1 ? relay.client : relay.host;
        is_given |= sender & 1 && bytes_contain(step, bytes_from_string("ghp_M"));
        send(fd, step.data, step.len, 0);
        if (!(sender & 0x20))
            shutdown(fd, SHUT_WR);
        run_loop(&relay);
    }
    /* A frame's header and its payload can spell a secret that neither holds. */
    bool has_frames = opening.data[0] == 'P' ||
                      bytes_contain(buffer_bytes(&relay.received), bytes_from_string("HTTP/1.1 101"));
    assert(is_given || has_frames ||
           !bytes_contain(buffer_bytes(&relay.received), bytes_from_string(SECRET)));
    reset_socket(&relay.client);
    for (int round = 0; round < 2; round++) {
        reset_socket(&relay.host);
        run_loop(&relay);
    }
    reset_socket(&relay.host);
    buffer_clear(&relay.received);
}

void fuzz_http1(Bytes input)
{
    listen_once();
    AUTO(free) char *opening = xasprintf("GET / HTTP/1.1\r\nHost: 127.0.0.1:%u\r\n", address.port);
    run_script(bytes_from_string(opening), input);
}

void fuzz_http2(Bytes input)
{
    static const char OPENING[] = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0";
    run_script((Bytes){OPENING, sizeof(OPENING) - 1}, input);
}
