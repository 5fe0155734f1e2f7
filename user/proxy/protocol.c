#include "proxy/protocol.h"

#include "proxy/http/http1_server.h"
#include "proxy/state.h"
#include "proxy/tunnel.h"

static bool matches_http(const Destination *destination, DetectedProtocol protocol)
{
    /* Mail, directories, queues and databases whose clients start TLS without ALPN. */
    static const uint16_t NON_HTTP_PORTS[] = {465,  563,  636,  853,  990,  993,  995,  3269, 5061,
                                              5671, 6379, 6380, 6697, 8883, 9093, 9094, 27017};
    if (protocol == DETECTED_HTTP &&
        upstream_proxy_forwards(destination_get_upstream_proxy(destination, TRAFFIC_HTTP)))
        return true;
    ARRAY_EACH(port, NON_HTTP_PORTS)
        if (*port == destination->host.port && protocol == DETECTED_TLS)
            return false;
    return destination->receives_secrets && protocol != DETECTED_OTHER &&
           (protocol != DETECTED_TLS_OTHER || destination->host.port == HTTPS_PORT);
}

static const char *start_http(ProtocolConnection *connection)
{
    Destination *destination = connection->destination;
    Bytes first_bytes = buffer_bytes(&connection->first_bytes);
    if (protocol_is_tls(connection->protocol)) {
        if (!destination->leaf.certificate &&
            authority_issue(destination->proxy->authority, &destination->host, &destination->leaf) < 0)
            return "cannot make a certificate for it";
        stream_start_tls(connection->client, tls_accept(destination->tls, &destination->leaf), first_bytes);
    } else {
        stream_unread(connection->client, first_bytes);
    }
    if (connection->protocol == DETECTED_HTTP2)
        http_server_start_http2(destination, TAKE(connection->client));
    else
        http_server_start(destination, TAKE(connection->client));
    return nullptr;
}

static const char *start_tunnel(ProtocolConnection *connection)
{
    stream_write(connection->host, buffer_bytes(&connection->first_bytes));
    tunnel_start(connection->destination, TAKE(connection->client), TAKE(connection->host),
                 /* is_websocket= */ false);
    return nullptr;
}

static const ProtocolHandler HANDLERS[] = {
    {.matches = matches_http, .start = start_http},
};

const ProtocolHandler *protocol_find_handler(const Destination *destination, DetectedProtocol protocol)
{
    static const ProtocolHandler TUNNEL = {.needs_host = true, .start = start_tunnel};
    ARRAY_EACH(handler, HANDLERS)
        if (handler->matches(destination, protocol))
            return handler;
    return &TUNNEL;
}
