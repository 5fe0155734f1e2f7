#include "daemon/http_server.h"

#include "policy/domain.h"

static constexpr size_t MAX_TARGET_BYTES = 8 * KIB;

static void close_client(HttpClient *client)
{
    event_source_unwatch(&client->source);
    if (EXCHANGE(client->sequence, 0))
        close(client->fd);
    buffer_clear(&client->target);
}

static int on_target(llhttp_t *parser, const char *data, size_t size)
{
    HttpClient *client = parser->data;
    buffer_add(&client->target, (Bytes){data, size});
    return client->target.len > MAX_TARGET_BYTES ? HPE_USER : HPE_OK;
}

static int on_headers_complete([[maybe_unused]] llhttp_t *parser)
{
    return HPE_PAUSED;
}

static void send_response(const HttpClient *client, bool is_valid)
{
    AUTO(buffer_clear) Buffer body = {};
    AUTO(buffer_clear) Buffer response = {};
    Bytes target = buffer_bytes(&client->target);
    unsigned status = is_valid ? 405 : 400;
    if (is_valid && (client->parser.method == HTTP_GET || client->parser.method == HTTP_HEAD))
        status =
            client->server->handle_request(client->server->context, bytes_split_next(&target, '?'), &body);
    buffer_format(
        &response,
        "HTTP/1.1 %u \r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\nContent-Length: %zu\r\n"
        "Connection: close\r\n\r\n",
        status, body.len);
    if (client->parser.method != HTTP_HEAD)
        buffer_add(&response, buffer_bytes(&body));
    (void)setsockopt(client->fd, SOL_SOCKET, SO_SNDBUF, &(int){(int)response.len}, sizeof(int));
    (void)send(client->fd, response.data, response.len, MSG_NOSIGNAL);
}

static void on_client_readable(void *context)
{
    HttpClient *client = context;
    char data[8 * KIB];
    int size = negative_errno(recv(client->fd, data, sizeof(data), 0));
    if (size == -EAGAIN)
        return;
    if (size > 0) {
        llhttp_errno_t state = llhttp_execute(&client->parser, data, (size_t)size);
        if (state == HPE_OK)
            return;
        send_response(client, /* is_valid= */ state == HPE_PAUSED);
    }
    close_client(client);
}

static void on_connection(void *context)
{
    static const llhttp_settings_t CALLBACKS = {.on_url = on_target,
                                                .on_headers_complete = on_headers_complete};
    HttpServer *server = context;
    int fd = accept4(server->listener_fd, nullptr, nullptr, SOCK_CLOEXEC);
    if (fd < 0) {
        event_source_pause(&server->source, ACCEPT_RETRY_MS);
        return;
    }
    HttpClient *client = server->clients;
    ARRAY_EACH(candidate, server->clients)
        if (candidate->sequence < client->sequence)
            client = candidate;
    close_client(client);
    *client = (HttpClient){.server = server,
                           .sequence = ++server->accepted_count,
                           .fd = fd,
                           .source = {.callback = on_client_readable, .context = client}};
    llhttp_init(&client->parser, HTTP_REQUEST, &CALLBACKS);
    client->parser.data = client;
    if (event_source_watch(&client->source, fd, UV_READABLE) < 0)
        close_client(client);
}

static int open_listener(HttpServer *server, const Host *host)
{
    SocketAddress address;
    socklen_t size = endpoint_to_socket(&(Endpoint){host->address, host->port}, &address);
    int fd = server->listener_fd =
        negative_errno(socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    TRY(fd);
    TRY(negative_errno(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int))));
    TRY(negative_errno(bind(fd, &address.any, size)));
    TRY(negative_errno(listen(fd, HTTP_MAX_CLIENTS)));
    /* Not uv_listen(), which drops the queued connections on EMFILE, or spins if it cannot. */
    server->source = (EventSource){.callback = on_connection, .context = server};
    return event_source_watch(&server->source, fd, UV_READABLE);
}

int http_server_open(HttpServer *server, const char *address, Diagnostics *diagnostics)
{
    Host host;
    if (!host_parse(bytes_from_string(address), &host) || !host.is_address || !host.port)
        return diagnostics_set_error(diagnostics, -EINVAL, "--listen takes ADDRESS:PORT, not \"%s\"",
                                     address);
    TRY_OR(diagnostics, open_listener(server, &host), "cannot listen on %s", address);
    return 0;
}
