#include "proxy/http/http1_server.h"

#include "proxy/http/http1_codec.h"
#include "proxy/http/http2_connection.h"
#include "proxy/http/transaction.h"
#include "proxy/tunnel.h"

typedef struct {
    Route route;
    Stream *stream; /* NULL once the connection is closed */
    Http1Parser parser;
    MessageSink transaction; /* without ops between requests */
    bool request_done, is_head_request, chunked, closes;
} Client;

static void free_client(void *object)
{
    http1_clear(&((Client *)object)->parser);
    free(object);
}

static void close_client(Client *client, CloseMode mode)
{
    message_release(&client->transaction);
    stream_close(TAKE(client->stream), mode);
    streams_free_later(client->route.destination->streams, free_client, client);
}

static void throttle_response(Client *client, bool stop)
{
    client->transaction.ops->throttle(client->transaction.self, stop);
}

static void on_response_head(void *self, HttpHeaders *head)
{
    Client *client = self;
    bool is_http10 = client->parser.is_http10;
    if (head->status < 200) {
        if (!is_http10)
            http1_write_head(head, false, NULL, stream_output(client->stream));
        if (head->status == 101) {
            tunnel_start(client->route.destination, TAKE(client->stream),
                         transaction_take_stream(client->transaction), true);
            close_client(client, CLOSE_FLUSH);
        }
        return;
    }
    /* HTTP/2 ends an empty body without a Content-Length. */
    if (head->body == BODY_NONE && head->status != 204 && head->status != 304 && !client->is_head_request)
        head_set(head, "Content-Length", "0");
    client->chunked = head->body == BODY_STREAMED && !is_http10;
    /* After an early answer it is not known whether the client will still send its body. */
    client->closes |=
        !client->parser.keep_alive || (head->body == BODY_STREAMED && is_http10) || !client->request_done;
    const char *keep_alive = is_http10 ? "keep-alive" : NULL;
    http1_write_head(head, client->chunked, client->closes ? "close" : keep_alive,
                     stream_output(client->stream));
}

static void on_response_body(void *self, Bytes bytes)
{
    Client *client = self;
    http1_send_body(client->stream, client->chunked, bytes);
    if (stream_is_full(client->stream))
        throttle_response(client, true);
}

static void on_response_end(void *self, HttpHeaders *trailers)
{
    Client *client = self;
    if (client->chunked)
        http1_write_last_chunk(trailers, stream_output(client->stream));
    if (client->closes) {
        close_client(client, CLOSE_LINGER);
        return;
    }
    message_release(&client->transaction);
    client->request_done = false;
    stream_pause(client->stream, stream_is_full(client->stream));
}

static void on_response_fail(void *self, const char *)
{
    Client *client = self;
    /* In HTTP/1.0 the close ends the body, so an orderly one would make a truncated body look complete. */
    close_client(client, client->parser.is_http10 ? CLOSE_ABORT : CLOSE_LINGER);
}

static void on_response_throttle(void *self, bool stop)
{
    Client *client = self;
    stream_pause(client->stream, stop || client->request_done);
}

static const MessageOps RESPONSE = {.head = on_response_head,
                                    .body = on_response_body,
                                    .end = on_response_end,
                                    .fail = on_response_fail,
                                    .throttle = on_response_throttle};

static size_t on_data(void *owner, Stream *stream, Bytes bytes)
{
    Client *client = owner;
    Http1Parser *parser = &client->parser;
    Bytes rest = bytes;
    for (Http1Event event;
         client->stream && !client->request_done && (event = http1_next(parser, &rest)) != HTTP1_MORE;) {
        if (!client->transaction.ops)
            client->transaction = transaction_new(client->route, (MessageSink){&RESPONSE, client});
        const MessageSink request = client->transaction;
        if (event == HTTP1_HEAD) {
            client->is_head_request = head_method_is(&parser->head, "HEAD");
            request.ops->head(request.self, &parser->head);
        } else if (event == HTTP1_BODY) {
            request.ops->body(request.self, parser->body);
        } else if (event == HTTP1_END) {
            client->request_done = true;
            stream_pause(stream, true);
            request.ops->end(request.self, &parser->head);
        } else {
            AUTO(free) char *cause = xasprintf("the request is malformed: %s", parser->error);
            request.ops->fail(request.self, cause);
        }
    }
    return bytes.len - rest.len;
}

static void on_drained(void *owner, Stream *stream)
{
    Client *client = owner;
    if (client->transaction.ops)
        throttle_response(client, false);
    else
        stream_pause(stream, false);
}

static void on_ended(void *owner, Stream *stream, const char *failure)
{
    Client *client = owner;
    if (failure && stream_tls(stream) && !SSL_is_init_finished(stream_tls(stream))) {
        AUTO(free)
        char *cause = xasprintf("the client refused the session's certificate or TLS: %s", failure);
        destination_report(client->route.destination, cause);
    }
    /* Simple plain-text clients end their output and then wait. Any other end is a cancellation. */
    if (!failure && client->request_done && !stream_tls(stream))
        client->closes = true;
    else
        close_client(client, CLOSE_FLUSH);
}

static MessageSink on_h2_stream(void *route, MessageSink h2_stream)
{
    return transaction_new(*(Route *)route, h2_stream);
}

static void on_malformed(void *route, const char *reason)
{
    AUTO(free) char *cause = xasprintf("the request is malformed: %s", reason);
    destination_report(((Route *)route)->destination, cause);
}

void http_server_start_http2(Destination *destination, Stream *stream)
{
    static const Http2Handler HANDLER = {.opened = on_h2_stream, .malformed = on_malformed, .closed = free};
    Route *route = NEW(Route);
    *route = (Route){.destination = destination, .encrypted = stream_tls(stream) != NULL, .http2 = true};
    http2_new(destination->streams, stream, &HANDLER, route);
}

static void on_ready(void *owner, Stream *stream)
{
    Client *client = owner;
    if (tls_protocol(stream_tls(stream)) == PROTOCOL_HTTP2) {
        http_server_start_http2(client->route.destination, TAKE(client->stream));
        close_client(client, CLOSE_FLUSH);
    }
}

static const StreamHandler HANDLER = {
    .ready = on_ready, .data = on_data, .drained = on_drained, .ended = on_ended};

void http_server_start(Destination *destination, Stream *stream)
{
    Client *client = NEW(Client);
    *client =
        (Client){.route.destination = destination, .route.encrypted = stream_tls(stream), .stream = stream};
    http1_init(&client->parser, HTTP_REQUEST);
    stream_hand_over(stream, &HANDLER, client);
}

void http_server_write_refusal(const Destination *destination, Stream *stream, const char *cause)
{
    AUTO(head_clear) HttpHeaders head = {};
    AUTO(buffer_clear) Buffer body = {};
    refusal_make(destination, 502, cause, &head, &body);
    http1_write_head(&head, false, "close", stream_output(stream));
    stream_write(stream, buffer_bytes(&body));
}
