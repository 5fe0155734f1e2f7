/* Takes a new connection through admission and protocol detection to its ProtocolHandler. */
#include "base/log.h"
#include "proxy/access_check.h"
#include "proxy/http/http1_server.h"
#include "proxy/protocol.h"
#include "proxy/proxy.h"
#include "proxy/state.h"
#include "proxy/transport/connector.h"

/* In some protocols the server sends first, so connect to the host if the client is silent for this long. */
#define FIRST_BYTE_TIMEOUT_MS 200

typedef struct PendingConnection PendingConnection;
struct PendingConnection {
    ProtocolConnection connection;  /* its destination is NULL while only a host name can get it admitted */
    const ProtocolHandler *handler; /* NULL until the protocol is known */
    Proxy *proxy;
    AdmissionRequest request;
    int fd; /* the client's socket, until the first admission is answered */
    uv_timer_t timer;
    Connector *connector;
    Destination *admitted;                             /* the answer to the latest admission request */
    void (*on_readmitted)(PendingConnection *pending); /* not NULL while a second request is unanswered */
    bool is_suspended; /* that answer comes from the loop, and the client's events wait for it */
};

static const StreamHandler HANDLER;

static void disconnect_host(PendingConnection *pending)
{
    connector_cancel(TAKE(pending->connector));
    stream_close(TAKE(pending->connection.host), CLOSE_FLUSH);
}

/* The memory stays valid until the current callback has returned to the loop. */
static void pending_free(PendingConnection *pending)
{
    pending->proxy->sending_count--;
    disconnect_host(pending);
    stream_close(pending->connection.client, CLOSE_LINGER);
    buffer_clear(&pending->connection.first_bytes);
    uv_close((uv_handle_t *)&pending->timer, free_handle_data);
}

static void refuse_connection(PendingConnection *pending, const char *reason)
{
    static const char ACCESS_DENIED[] = {21, 3, 3, 0, 2, 2, 49}; /* a fatal TLS alert */
    const ProtocolConnection *connection = &pending->connection;
    destination_report(connection->destination, reason);
    if (protocol_is_tls(connection->protocol) || connection->protocol == DETECTED_MALFORMED)
        stream_write(connection->client, (Bytes){ACCESS_DENIED, sizeof(ACCESS_DENIED)});
    if (connection->protocol == DETECTED_HTTP)
        http_server_write_refusal(connection->destination, connection->client, reason);
    pending_free(pending);
}

static void on_readmission(void *context, bool is_admitted)
{
    PendingConnection *pending = context;
    auto on_readmitted = TAKE(pending->on_readmitted);
    if (EXCHANGE(pending->connection.destination, pending->admitted) != pending->admitted)
        disconnect_host(pending);
    if (!is_admitted) {
        stream_close(TAKE(pending->connection.client), CLOSE_ABORT);
        pending_free(pending);
        return;
    }
    if (EXCHANGE(pending->is_suspended, false))
        stream_hand_over(pending->connection.client, &HANDLER, pending);
    on_readmitted(pending);
}

/* Repeats a provisional admission with `requested_host`. Calls `on_readmitted`, or closes the connection. */
static void request_readmission(PendingConnection *pending, void (*on_readmitted)(PendingConnection *))
{
    pending->request.is_provisional = false;
    pending->on_readmitted = on_readmitted;
    access_check_request(pending->proxy, &pending->request, on_readmission, pending);
    if (pending->on_readmitted) {
        pending->is_suspended = true;
        uv_timer_stop(&pending->timer);
        disconnect_host(pending);
        stream_pause(pending->connection.client, true);
    }
}

static void start_handler(PendingConnection *pending)
{
    if (!pending->handler)
        pending->handler = protocol_find_handler(pending->connection.destination, DETECTED_OTHER);
    const char *error = pending->handler->start(&pending->connection);
    if (error)
        refuse_connection(pending, error);
    else
        pending_free(pending);
}

static void on_connected(void *owner, Stream *stream, const char *error)
{
    PendingConnection *pending = owner;
    pending->connector = nullptr;
    pending->connection.host = stream;
    if (!stream)
        refuse_connection(pending, error);
    else if (pending->connection.protocol != DETECTED_INCOMPLETE)
        start_handler(pending);
    else
        stream_hand_over(stream, &HANDLER, pending);
}

static void connect_to_host(PendingConnection *pending)
{
    const ProtocolConnection *connection = &pending->connection;
    Traffic traffic = connection->protocol == DETECTED_HTTP ? TRAFFIC_HTTP : TRAFFIC_OTHER;
    if (protocol_is_tls(connection->protocol))
        traffic = TRAFFIC_TLS;
    uv_timer_stop(&pending->timer);
    if (!connection->destination)
        request_readmission(pending, connect_to_host);
    else if (connection->host)
        start_handler(pending);
    else if (!pending->connector)
        pending->connector =
            connector_start(connection->destination, traffic, PROTOCOL_NONE, on_connected, pending);
}

/* A shared front end would route by the SNI, to a host that the policy never allowed. */
static bool is_server_name_allowed(const Destination *destination, Host *name)
{
    if (!name->name[0] || streq(name->name, destination->host.name))
        return true;
    name->port = destination->host.port;
    return destination->host.is_address && !destination->receives_secrets &&
           network_check_host(destination->policy->network, name).allowed;
}

static void select_handler(PendingConnection *pending)
{
    const ProtocolConnection *connection = &pending->connection;
    pending->handler = protocol_find_handler(connection->destination, connection->protocol);
    if (connection->protocol == DETECTED_MALFORMED) {
        refuse_connection(pending, "its TLS hello is malformed");
    } else if (protocol_is_tls(connection->protocol) &&
               !is_server_name_allowed(connection->destination, &pending->request.requested_host)) {
        refuse_connection(pending, "the TLS server name is not the host that was dialled");
    } else if (pending->handler->needs_host) {
        stream_pause(connection->client, true);
        connect_to_host(pending);
    } else {
        start_handler(pending);
    }
}

static size_t on_data(void *owner, Stream *stream, Bytes bytes)
{
    PendingConnection *pending = owner;
    ProtocolConnection *connection = &pending->connection;
    if (stream == connection->host) {
        start_handler(pending);
        return 0;
    }
    buffer_add(&connection->first_bytes, bytes);
    connection->protocol =
        protocol_detect(buffer_bytes(&connection->first_bytes), &pending->request.requested_host);
    if (connection->protocol == DETECTED_INCOMPLETE)
        return bytes.len;
    if (!connection->destination || access_check_needs_hostname(pending->proxy, &pending->request.endpoint))
        request_readmission(pending, select_handler);
    else
        select_handler(pending);
    return bytes.len;
}

static void on_ended(void *owner, Stream *stream, const char *error)
{
    PendingConnection *pending = owner;
    if (pending->is_suspended)
        return; /* stream_hand_over() has the end reported again */
    if (error && stream == pending->connection.client) {
        pending_free(pending);
        return;
    }
    /* The end of input is forwarded like any other input. */
    if (pending->connection.protocol == DETECTED_INCOMPLETE)
        pending->connection.protocol = DETECTED_OTHER;
    connect_to_host(pending);
}

static const StreamHandler HANDLER = {.data = on_data, .ended = on_ended};

static void on_first_byte_timeout(uv_timer_t *timer)
{
    connect_to_host(timer->data);
}

/* Whether the route to the host depends on the client's protocol. */
static bool needs_first_bytes(const Destination *destination, bool is_provisional)
{
    return !destination || destination->receives_secrets ||
           (is_provisional && !destination->host.is_address) ||
           destination_get_upstream_proxy(destination, TRAFFIC_TLS) ||
           destination_get_upstream_proxy(destination, TRAFFIC_HTTP);
}

static void on_admission(void *context, bool is_admitted)
{
    PendingConnection *pending = context;
    ProtocolConnection *connection = &pending->connection;
    connection->destination = pending->admitted;
    if (is_admitted || pending->request.is_provisional)
        connection->client = stream_adopt(&pending->proxy->streams, pending->fd, &HANDLER, pending);
    else
        close(pending->fd);
    if (!connection->client)
        pending_free(pending);
    else if (!needs_first_bytes(connection->destination, pending->request.is_provisional))
        connect_to_host(pending);
    else if (pending->request.endpoint.port != HTTPS_PORT)
        uv_timer_start(&pending->timer, on_first_byte_timeout, FIRST_BYTE_TIMEOUT_MS, 0);
}

void proxy_accept(Proxy *proxy, int fd, const Endpoint *endpoint)
{
    log_debug("accepted a connection to port %u", (unsigned)endpoint->port);
    PendingConnection *pending = NEW(PendingConnection);
    *pending = (PendingConnection){.proxy = proxy, .fd = fd, .timer.data = pending};
    pending->request = (AdmissionRequest){.endpoint = *endpoint,
                                          .is_provisional = access_check_needs_hostname(proxy, endpoint),
                                          .ret_destination = &pending->admitted};
    proxy->sending_count++;
    uv_timer_init(proxy->streams.loop, &pending->timer);
    access_check_request(proxy, &pending->request, on_admission, pending);
}
