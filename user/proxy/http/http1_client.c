#include "proxy/http/http1_client.h"

#include "proxy/http/http1_codec.h"

#define MAX_IDLE_NON_IDEMPOTENT_MS 4000 /* within the usual five-second timeouts */
#define MAX_IDLE 64

typedef struct Http1Connection {
    TAILQ_ENTRY(Http1Connection) link;
    Pool *pool;
    Stream *stream;
    Http1Parser parser;
    MessageSink response; /* without ops while idle or closed */
    uint64_t idle_since;
    bool idle, may_be_stale, chunked, interim, request_done, response_done;
} Http1Connection;

static void free_connection(void *object)
{
    http1_clear(&((Http1Connection *)object)->parser);
    free(object);
}

static void leave_pool(Http1Connection *connection)
{
    if (EXCHANGE(connection->idle, false)) {
        TAILQ_REMOVE(&connection->pool->idle, connection, link);
        connection->pool->idle_count--;
    }
}

static void close_connection(Http1Connection *connection)
{
    leave_pool(connection);
    connection->response = (MessageSink){};
    stream_close(TAKE(connection->stream), connection->request_done ? CLOSE_FLUSH : CLOSE_ABORT);
    streams_free_later(connection->pool->route.destination->streams, free_connection, connection);
}

static void fail_response(Http1Connection *connection, const char *prefix, const char *reason)
{
    AUTO(free) char *cause = xasprintf("%s%s", prefix, reason);
    const MessageSink response = connection->response;
    response.ops->fail(response.self, connection->may_be_stale ? FAILED_STALE : cause);
}

static void end_response(Http1Connection *connection)
{
    connection->response_done = true;
    connection->response.ops->end(connection->response.self, &connection->parser.head);
}

static size_t on_data(void *owner, Stream *stream, Bytes bytes)
{
    Http1Connection *connection = owner;
    Http1Parser *parser = &connection->parser;
    if (connection->idle) {
        close_connection(connection);
        return bytes.len;
    }
    connection->may_be_stale = false;

    Bytes rest = bytes;
    for (Http1Event event; connection->response.ops && connection->stream == stream &&
                           !connection->response_done && (event = http1_next(parser, &rest)) != HTTP1_MORE;) {
        const MessageSink response = connection->response;
        if (event == HTTP1_HEAD) {
            connection->interim = parser->head.status < 200;
            response.ops->head(response.self, &parser->head);
        } else if (event == HTTP1_BODY) {
            response.ops->body(response.self, parser->body);
        } else if (event == HTTP1_ERROR) {
            fail_response(connection, "its response is malformed: ", parser->error);
        } else if (!connection->interim) {
            parser->keep_alive &= rest.len == 0;
            end_response(connection);
        }
    }
    return connection->response_done ? bytes.len : bytes.len - rest.len;
}

static void on_drained(void *owner, Stream *)
{
    const MessageSink response = ((Http1Connection *)owner)->response;
    if (response.ops)
        response.ops->throttle(response.self, false);
}

static void on_ended(void *owner, Stream *, const char *failure)
{
    Http1Connection *connection = owner;
    connection->parser.keep_alive = false;
    if (connection->idle)
        close_connection(connection);
    else if (!failure && http1_ends_at_close(&connection->parser))
        end_response(connection);
    else if (!connection->response_done)
        fail_response(connection, CONNECTION_LOST, failure ? failure : CLOSED_EARLY);
}

static void send_head(void *self, HttpHeaders *head)
{
    Http1Connection *connection = self;
    connection->chunked = head->body == BODY_STREAMED;
    connection->request_done = connection->response_done = false;
    connection->parser.answers_head = head_method_is(head, "HEAD");
    http1_write_head(head, connection->chunked, NULL, stream_output(connection->stream));
}

static void send_body(void *self, Bytes bytes)
{
    const Http1Connection *connection = self;
    http1_send_body(connection->stream, connection->chunked, bytes);
    if (stream_is_full(connection->stream))
        connection->response.ops->throttle(connection->response.self, true);
}

static void send_end(void *self, HttpHeaders *trailers)
{
    Http1Connection *connection = self;
    if (connection->chunked)
        http1_write_last_chunk(trailers, stream_output(connection->stream));
    connection->request_done = true;
}

static void throttle(void *self, bool stop)
{
    stream_pause(((Http1Connection *)self)->stream, stop);
}

static void enter_pool(Http1Connection *connection)
{
    connection->response = (MessageSink){};
    stream_pause(connection->stream, false);
    connection->idle = true;
    connection->idle_since = uv_now(connection->pool->route.destination->streams->loop);
    TAILQ_INSERT_HEAD(&connection->pool->idle, connection, link);
    if (++connection->pool->idle_count > MAX_IDLE)
        close_connection(TAILQ_LAST(&connection->pool->idle, IdleConnections));
}

static void release(void *self)
{
    Http1Connection *connection = self;
    if (connection->stream && connection->request_done && connection->response_done &&
        connection->parser.keep_alive)
        enter_pool(connection);
    else
        close_connection(connection);
}

static const MessageOps REQUEST = {
    .head = send_head, .body = send_body, .end = send_end, .throttle = throttle, .release = release};

MessageSink http1_client_start(const Route *route, Stream *stream, MessageSink response)
{
    static const StreamHandler HANDLER = {.data = on_data, .drained = on_drained, .ended = on_ended};
    Http1Connection *connection = NEW(Http1Connection);
    *connection = (Http1Connection){.pool = route_pool(route), .stream = stream, .response = response};
    http1_init(&connection->parser, HTTP_RESPONSE);
    stream_hand_over(stream, &HANDLER, connection);
    return (MessageSink){&REQUEST, connection};
}

bool http1_client_reuse(const Route *route, bool repeatable, MessageSink response, MessageSink *ret)
{
    Http1Connection *connection = TAILQ_FIRST(&route_pool(route)->idle);
    uint64_t max_idle_ms = repeatable ? POOL_IDLE_MS : MAX_IDLE_NON_IDEMPOTENT_MS;
    if (!connection || uv_now(route->destination->streams->loop) - connection->idle_since > max_idle_ms)
        return false;
    leave_pool(connection);
    connection->response = response;
    connection->may_be_stale = true;
    *ret = (MessageSink){&REQUEST, connection};
    return true;
}

void http1_client_keep(const Route *route, Stream *stream)
{
    enter_pool(http1_client_start(route, stream, (MessageSink){}).self);
}

Stream *http1_client_take_stream(MessageSink request)
{
    return TAKE(((Http1Connection *)request.self)->stream);
}
