#include "proxy/http/upstream.h"

#include "proxy/http/http1_client.h"
#include "proxy/http/http2_connection.h"
#include "proxy/transport/connector.h"

#define MAX_UNSENT_BYTES (64 * KIB) /* the client is throttled past this, until there is a connection */
#define MAX_REPLAY_BYTES (16 * MIB)
#define MAX_TOTAL_REPLAY_BYTES (64 * MIB)
#define MAX_ATTEMPTS 4

typedef struct Upstream {
    TAILQ_ENTRY(Upstream) link;
    Route route;
    MessageSink response;
    MessageSink sink; /* without ops until there is a connection */
    Connector *connector;
    /* The request so far, until it has been sent and cannot need a retry. */
    HttpHeaders head, trailers;
    Buffer body;
    unsigned attempts;
    bool can_replay, repeatable, ended, waiting, throttled, requires_http1;
} Upstream;

/* An HTTP/2 connection in its pool. */
typedef struct PooledHttp2Connection {
    LIST_ENTRY(PooledHttp2Connection) link;
    Http2 *http2;
} PooledHttp2Connection;

static const MessageOps RESPONSE;
static void dispatch_request(Upstream *upstream);

static void clear_replay(Upstream *upstream)
{
    upstream->can_replay = false;
    head_clear(&upstream->head);
    head_clear(&upstream->trailers);
    *upstream->route.destination->replay_bytes -= upstream->body.len;
    buffer_clear(&upstream->body);
}

static bool exceeds_replay_limit(const Upstream *upstream, size_t added_length)
{
    size_t length = upstream->body.len + added_length;
    size_t total_length = *upstream->route.destination->replay_bytes + added_length;
    return length > MAX_REPLAY_BYTES || (length > MAX_UNSENT_BYTES && total_length > MAX_TOTAL_REPLAY_BYTES);
}

static void fail_response(const Upstream *upstream, const char *cause)
{
    upstream->response.ops->fail(upstream->response.self, cause);
}

static void send_request(Upstream *upstream, MessageSink sink)
{
    upstream->sink = sink;
    if (upstream->body.len > 0)
        upstream->response.ops->throttle(upstream->response.self, false);
    sink.ops->head(sink.self, &upstream->head);
    if (upstream->throttled)
        sink.ops->throttle(sink.self, true);
    if (upstream->body.len > 0)
        sink.ops->body(sink.self, buffer_bytes(&upstream->body));
    if (upstream->ended)
        sink.ops->end(sink.self, &upstream->trailers);
}

static void stop_waiting(Upstream *upstream)
{
    if (EXCHANGE(upstream->waiting, false))
        TAILQ_REMOVE(&route_pool(&upstream->route)->waiting, upstream, link);
}

static void on_http2_closed(void *pooled)
{
    LIST_REMOVE((PooledHttp2Connection *)pooled, link);
    free(pooled);
}

static void on_http2_connected(void *owner, Stream *stream, const char *failure)
{
    static const Http2Handler HANDLER = {.closed = on_http2_closed};
    Pool *pool = owner;
    pool->is_connecting = false;
    if (stream && (!stream_tls(stream) || tls_protocol(stream_tls(stream)) == PROTOCOL_HTTP2)) {
        PooledHttp2Connection *pooled = NEW(PooledHttp2Connection);
        pooled->http2 = http2_new(pool->route.destination->streams, stream, &HANDLER, pooled);
        LIST_INSERT_HEAD(&pool->http2_connections, pooled, link);
    } else if (stream) {
        pool->lacks_http2 = true;
        http1_client_keep(&pool->route, stream);
    }
    /* A request that still finds no free stream is queued again. */
    for (Upstream *first; (first = TAILQ_FIRST(&pool->waiting)) && !pool->is_connecting;) {
        stop_waiting(first);
        if (stream)
            dispatch_request(first);
        else
            fail_response(first, failure);
    }
}

static void dispatch_http2(Upstream *upstream, Pool *pool)
{
    PooledHttp2Connection *pooled;
    LIST_FOREACH(pooled, &pool->http2_connections, link)
    {
        http2_expire(pooled->http2, POOL_IDLE_MS);
        if (http2_has_room(pooled->http2)) {
            send_request(upstream, http2_request(pooled->http2, (MessageSink){&RESPONSE, upstream}));
            return;
        }
    }
    upstream->waiting = true;
    TAILQ_INSERT_TAIL(&pool->waiting, upstream, link);
    if (!EXCHANGE(pool->is_connecting, true))
        connector_start(pool->route.destination, pool->route.encrypted ? TRAFFIC_TLS : TRAFFIC_OTHER,
                        pool->route.encrypted ? PROTOCOL_HTTP2 : PROTOCOL_NONE, on_http2_connected, pool);
}

static void on_http1_connected(void *owner, Stream *stream, const char *failure)
{
    Upstream *upstream = owner;
    Pool *pool = route_pool(&upstream->route);
    upstream->connector = NULL;
    /* A host that does not agree to HTTP/1.1 may know only HTTP/2. */
    bool declined = stream ? stream_tls(stream) && tls_protocol(stream_tls(stream)) == PROTOCOL_NONE
                           : strstr(failure, TLS_NO_PROTOCOL) != NULL;
    if (declined && !pool->lacks_http2 && !upstream->requires_http1) {
        pool->lacks_http1 = true;
        stream_close(stream, CLOSE_FLUSH);
        dispatch_request(upstream);
    } else if (stream) {
        send_request(upstream,
                     http1_client_start(&upstream->route, stream, (MessageSink){&RESPONSE, upstream}));
        clear_replay(upstream); /* HTTP/1 cannot refuse a request, so only a stale connection is retried */
    } else {
        fail_response(upstream, failure);
    }
}

/* Uses the client's HTTP version if the host supports it. */
static void dispatch_request(Upstream *upstream)
{
    const Route *route = &upstream->route;
    Pool *pool = route_pool(route);
    MessageSink sink;
    /* A body that cannot be replayed gets a new connection, which cannot be stale. */
    bool is_too_large = upstream->head.body == BODY_SIZED &&
                        exceeds_replay_limit(upstream, size_min(upstream->head.length, MAX_REPLAY_BYTES + 1));
    if ((route->http2 || pool->lacks_http1) && !pool->lacks_http2 && !upstream->requires_http1) {
        dispatch_http2(upstream, pool);
    } else if (upstream->attempts == 0 && !is_too_large &&
               http1_client_reuse(route, upstream->repeatable && upstream->head.body != BODY_STREAMED,
                                  (MessageSink){&RESPONSE, upstream}, &sink)) {
        send_request(upstream, sink);
        if (!upstream->repeatable)
            clear_replay(upstream);
    } else {
        upstream->connector =
            connector_start(route->destination, route->encrypted ? TRAFFIC_TLS : TRAFFIC_HTTP,
                            route->encrypted ? PROTOCOL_HTTP1 : PROTOCOL_NONE, on_http1_connected, upstream);
    }
}

static bool is_idempotent(const HttpHeaders *request)
{
    static const char *const METHODS[] = {"GET", "HEAD", "PUT", "DELETE", "OPTIONS", "TRACE"};
    ARRAY_EACH(method, METHODS)
        if (head_method_is(request, *method))
            return true;
    return head_find(request, "Idempotency-Key") != NULL;
}

/* A plain HTTP/1 request that goes through an outgoing proxy needs an absolute target. */
static void prepare_for_upstream_proxy(Upstream *upstream)
{
    const Destination *destination = upstream->route.destination;
    upstream_proxy_address_request(destination_get_upstream_proxy(destination, TRAFFIC_HTTP),
                                   &destination->host, &upstream->head);
}

static void on_request_head(void *self, HttpHeaders *head)
{
    Upstream *upstream = self;
    upstream->repeatable = is_idempotent(head);
    upstream->requires_http1 = head->websocket;
    head_copy(head, &upstream->head);
    if (!upstream->route.encrypted && !upstream->route.http2)
        prepare_for_upstream_proxy(upstream);
    dispatch_request(upstream);
}

static void on_request_body(void *self, Bytes bytes)
{
    Upstream *upstream = self;
    if (upstream->can_replay && upstream->sink.ops && exceeds_replay_limit(upstream, bytes.len))
        clear_replay(upstream);
    if (upstream->can_replay) {
        buffer_add(&upstream->body, bytes);
        *upstream->route.destination->replay_bytes += bytes.len;
    }
    if (upstream->sink.ops)
        upstream->sink.ops->body(upstream->sink.self, bytes);
    else if (upstream->body.len > MAX_UNSENT_BYTES)
        upstream->response.ops->throttle(upstream->response.self, true);
}

static void on_request_end(void *self, HttpHeaders *trailers)
{
    Upstream *upstream = self;
    upstream->ended = true;
    if (upstream->can_replay && trailers->fields.len > 0)
        head_copy(trailers, &upstream->trailers);
    if (upstream->sink.ops)
        upstream->sink.ops->end(upstream->sink.self, trailers);
}

static void on_request_throttle(void *self, bool stop)
{
    Upstream *upstream = self;
    upstream->throttled = stop;
    if (upstream->sink.ops)
        upstream->sink.ops->throttle(upstream->sink.self, stop);
}

static void on_request_release(void *self)
{
    Upstream *upstream = self;
    stop_waiting(upstream);
    connector_cancel(upstream->connector);
    message_release(&upstream->sink);
    clear_replay(upstream);
    free(upstream);
}

static void on_response_head(void *self, HttpHeaders *head)
{
    Upstream *upstream = self;
    if (head->status >= 200)
        clear_replay(upstream);
    upstream->response.ops->head(upstream->response.self, head);
}

static void on_response_body(void *self, Bytes bytes)
{
    const MessageSink response = ((Upstream *)self)->response;
    response.ops->body(response.self, bytes);
}

static void on_response_end(void *self, HttpHeaders *trailers)
{
    const MessageSink response = ((Upstream *)self)->response;
    response.ops->end(response.self, trailers);
}

static void on_response_fail(void *self, const char *cause)
{
    Upstream *upstream = self;
    bool is_retryable = failure_is_unprocessed(cause) || (cause == FAILED_STALE && upstream->repeatable);
    if (!is_retryable || !upstream->can_replay || ++upstream->attempts == MAX_ATTEMPTS) {
        fail_response(upstream, cause);
        return;
    }
    message_release(&upstream->sink);
    if (cause == FAILED_HTTP1_REQUIRED) {
        upstream->requires_http1 = true;
        if (!upstream->route.encrypted)
            prepare_for_upstream_proxy(upstream);
    }
    dispatch_request(upstream);
}

static void on_response_throttle(void *self, bool stop)
{
    const MessageSink response = ((Upstream *)self)->response;
    response.ops->throttle(response.self, stop);
}

static const MessageOps RESPONSE = {.head = on_response_head,
                                    .body = on_response_body,
                                    .end = on_response_end,
                                    .fail = on_response_fail,
                                    .throttle = on_response_throttle};

MessageSink upstream_new(const Route *route, MessageSink response)
{
    static const MessageOps REQUEST = {.head = on_request_head,
                                       .body = on_request_body,
                                       .end = on_request_end,
                                       .throttle = on_request_throttle,
                                       .release = on_request_release};
    Upstream *upstream = NEW(Upstream);
    *upstream = (Upstream){.route = *route, .response = response, .body.sensitive = true, .can_replay = true};
    return (MessageSink){&REQUEST, upstream};
}

Stream *upstream_take_stream(MessageSink request)
{
    return http1_client_take_stream(((Upstream *)request.self)->sink);
}
