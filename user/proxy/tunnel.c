#include "proxy/tunnel.h"

#include "base/log.h"
#include "proxy/http/inject.h"
#include "proxy/http/websocket_filter.h"
#include "proxy/state.h"

typedef struct {
    Destination *destination;
    Stream *client, *host;
    WebSocketFilter websocket; /* without a store when nothing is scrubbed */
    int ended_count;
    bool client_ended;
} Tunnel;

static Stream *get_peer(const Tunnel *tunnel, const Stream *stream)
{
    return stream == tunnel->client ? tunnel->host : tunnel->client;
}

static void write_to_stream(void *stream, Bytes bytes)
{
    stream_write(stream, bytes);
}

/* Returns NULL, or why the tunnel has to end. */
static const char *forward_bytes(Tunnel *tunnel, const Stream *from, Bytes bytes)
{
    if (!tunnel->destination->allowed)
        return NO_LONGER_ALLOWED;
    if (from == tunnel->client || !tunnel->websocket.scrubber.store) {
        stream_write(get_peer(tunnel, from), bytes);
        return NULL;
    }
    const char *error =
        websocket_filter_feed(&tunnel->websocket, bytes, (BytesSink){write_to_stream, tunnel->client});
    report_scrubbed(tunnel->destination, TAKE(tunnel->websocket.scrubber.found));
    return error;
}

static void on_ended(void *owner, Stream *stream, const char *failure);

static size_t on_data(void *owner, Stream *stream, Bytes bytes)
{
    const char *error = forward_bytes(owner, stream, bytes);
    stream_pause(stream, stream_is_full(get_peer(owner, stream)));
    if (error) {
        destination_report(((Tunnel *)owner)->destination, error);
        on_ended(owner, stream, error);
    }
    return bytes.len;
}

static void on_drained(void *owner, Stream *stream)
{
    stream_pause(get_peer(owner, stream), false);
}

static void on_ended(void *owner, Stream *stream, const char *failure)
{
    Tunnel *tunnel = owner;
    if ((failure || stream == tunnel->client) && !EXCHANGE(tunnel->client_ended, true))
        tunnel->destination->proxy->sending_count--;
    if (!failure && ++tunnel->ended_count < 2) {
        stream_finish(get_peer(tunnel, stream));
        return;
    }
    stream_close(get_peer(tunnel, stream), stream == tunnel->host ? CLOSE_LINGER : CLOSE_FLUSH);
    stream_close(stream, CLOSE_FLUSH);
    websocket_filter_clear(&tunnel->websocket);
    free(tunnel);
}

static const StreamHandler HANDLER = {.data = on_data, .drained = on_drained, .ended = on_ended};

void tunnel_start(Destination *destination, Stream *client, Stream *host, bool is_websocket)
{
    log_debug("tunnelling a connection to %s", destination->label);
    Tunnel *tunnel = NEW(Tunnel);
    *tunnel = (Tunnel){.destination = destination, .client = client, .host = host};
    if (is_websocket)
        tunnel->websocket.scrubber.store = destination->store;
    destination->proxy->sending_count++;
    stream_hand_over(client, &HANDLER, tunnel);
    stream_hand_over(host, &HANDLER, tunnel);
}
