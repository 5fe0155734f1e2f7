#include "proxy/http/http2_stream.h"

#define FULL_SIZE (64 * KIB)

static void free_h2_stream(void *object)
{
    Http2Stream *h2_stream = object;
    head_clear(&h2_stream->head);
    head_clear(&h2_stream->trailers);
    buffer_clear(&h2_stream->out);
    free(h2_stream);
}

Http2Stream *http2_stream_new(Http2 *http2, int32_t id)
{
    Http2Stream *h2_stream = NEW(Http2Stream);
    *h2_stream = (Http2Stream){.streams = http2->streams, .http2 = http2, .id = id, .window = FIRST_WINDOW};
    h2_stream->faces_client = http2->handler->opened != NULL;
    h2_stream->out.sensitive = !h2_stream->faces_client;
    head_reset(&h2_stream->head);
    LIST_INSERT_HEAD(&http2->h2_streams, h2_stream, link);
    http2->h2_stream_count++;
    return h2_stream;
}

void http2_stream_close(Http2Stream *h2_stream, const char *cause)
{
    const MessageSink peer = h2_stream->peer;
    Http2 *http2 = h2_stream->http2;
    LIST_REMOVE(h2_stream, link);
    http2->h2_stream_count--;
    http2->idle_since = uv_now(http2->streams->loop);
    http2->used = h2_stream->closed = true;
    if (h2_stream->faces_client || !peer.ops)
        streams_free_later(http2->streams, free_h2_stream, h2_stream);
    if (h2_stream->faces_client)
        message_release(&h2_stream->peer);
    else if (peer.ops && !h2_stream->got_end)
        peer.ops->fail(peer.self, cause);
}

/* Receiving. */

void http2_stream_take_field(Http2Stream *h2_stream, Bytes name, Bytes value)
{
    HttpHeaders *head = &h2_stream->head;
    h2_stream->head_bytes += name.len + value.len + strlen(": \r\n");
    if (h2_stream->head_bytes > HEAD_MAX_BYTES)
        return;
    if (name.data[0] != ':') {
        if (!bytes_equal_nocase(name, "host") || !bytes_equal(head_value(head, "Host"), value))
            head_add(head, name, value);
    } else if (bytes_equal_nocase(name, ":status")) {
        head->status = (unsigned)strtoul(value.data, NULL, 10);
    } else if (bytes_equal_nocase(name, ":method")) {
        head->method = head_store(head, value);
    } else if (bytes_equal_nocase(name, ":path")) {
        head->target = head_store(head, value);
    } else if (bytes_equal_nocase(name, ":authority")) {
        head_add(head, bytes_from_string("Host"), value);
    }
}

/* HTTP/2 sends each cookie on its own, and HTTP/1 allows only one such field. */
static void join_cookies(HttpHeaders *head)
{
    AUTO(buffer_clear) Buffer all = {};
    VEC_EACH(field, &head->fields) {
        if (bytes_equal_nocase(head_text(head, field->name), "cookie")) {
            buffer_add_text(&all, all.len > 0 ? "; " : "");
            buffer_add(&all, head_text(head, field->value));
        }
    }
    if (all.len > 0)
        head_set(head, "cookie", all.data);
}

static void set_body_kind(const Http2Stream *h2_stream, HttpHeaders *head)
{
    if (head->status &&
        (head->status < 200 || head->status == 204 || head->status == 304 || h2_stream->answers_head))
        return;
    Bytes length = head_value(head, "Content-Length");
    head->body = BODY_SIZED;
    for (size_t i = 0; i < length.len; i++)
        head->length = head->length * 10 + (uint64_t)(length.data[i] - '0');
    /* In HTTP/1, only a chunked body can have trailers. */
    if (length.len == 0 || head_find(head, "Trailer"))
        head_set_streamed(head);
}

void http2_stream_take_head(Http2Stream *h2_stream, bool ends)
{
    HttpHeaders *head = &h2_stream->head;
    if (EXCHANGE(h2_stream->head_bytes, 0) > HEAD_MAX_BYTES && h2_stream->peer.ops)
        h2_stream->peer.ops->fail(h2_stream->peer.self, "the head is over 128 KiB");
    /* nghttp2 takes any three digits, and a status of 0 would pass for a request. */
    if (!h2_stream->faces_client && !h2_stream->got_head && (head->status < 100 || head->status == 101) &&
        h2_stream->peer.ops)
        h2_stream->peer.ops->fail(h2_stream->peer.self, "the status is not valid");
    if (h2_stream->got_head || !h2_stream->peer.ops)
        return; /* the trailers stay for the end */
    h2_stream->got_head = head->status == 0 || head->status >= 200;
    if (!ends)
        set_body_kind(h2_stream, head);
    if (h2_stream->faces_client)
        join_cookies(head);
    h2_stream->peer.ops->head(h2_stream->peer.self, head);
    head_reset(head);
}

/* As in TCP's slow start, the window doubles for as long as the reader keeps up. */
static void update_window(Http2Stream *h2_stream)
{
    nghttp2_session *session = h2_stream->http2->session;
    nghttp2_session_consume_stream(session, h2_stream->id, h2_stream->unconsumed);
    h2_stream->window_used += EXCHANGE(h2_stream->unconsumed, 0);
    if (h2_stream->window_used >= h2_stream->window && h2_stream->window < MAX_WINDOW) {
        h2_stream->window_used = 0;
        h2_stream->window *= 2;
        nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, h2_stream->id,
                                              (int32_t)h2_stream->window);
    }
    stream_wake(h2_stream->http2->stream);
}

void http2_stream_take_data(Http2Stream *h2_stream, Bytes bytes)
{
    h2_stream->unconsumed += bytes.len;
    if (h2_stream->peer.ops && bytes.len > 0)
        h2_stream->peer.ops->body(h2_stream->peer.self, bytes);
    if (!h2_stream->throttled && !h2_stream->closed)
        update_window(h2_stream);
}

void http2_stream_take_end(Http2Stream *h2_stream)
{
    h2_stream->got_end = true;
    head_remove(&h2_stream->head, "Content-Length");
    if (h2_stream->peer.ops)
        h2_stream->peer.ops->end(h2_stream->peer.self, &h2_stream->head);
}

static void throttle(void *self, bool stop)
{
    Http2Stream *h2_stream = self;
    h2_stream->throttled = stop;
    if (stop)
        h2_stream->window_used = 0;
    else if (!h2_stream->closed && h2_stream->unconsumed > 0)
        update_window(h2_stream);
}

/* Sending. */

typedef VEC(nghttp2_nv) Pairs;

static void add_pair(Pairs *pairs, Bytes name, Bytes value, bool secret)
{
    VEC_PUSH(pairs, (nghttp2_nv){.name = (uint8_t *)name.data,
                                 .value = (uint8_t *)value.data,
                                 .namelen = name.len,
                                 .valuelen = value.len,
                                 .flags = secret ? NGHTTP2_NV_FLAG_NO_INDEX : NGHTTP2_NV_FLAG_NONE});
}

static void add_fields(Pairs *pairs, const HttpHeaders *head)
{
    VEC_EACH(field, &head->fields) {
        Bytes name = head_text(head, field->name), value = head_text(head, field->value);
        if (!bytes_equal_nocase(name, "Host") &&
            (!bytes_equal_nocase(name, "TE") || bytes_equal_nocase(value, "trailers")))
            add_pair(pairs, name, value, field->secret);
    }
}

static void add_trailers(nghttp2_session *session, const Http2Stream *h2_stream, uint32_t *flags)
{
    AUTO(vec_free) Pairs pairs = {};
    add_fields(&pairs, &h2_stream->trailers);
    if (pairs.len > 0 && nghttp2_submit_trailer(session, h2_stream->id, pairs.items, pairs.len) == 0)
        *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
}

static ssize_t read_output(nghttp2_session *session, int32_t, uint8_t *into, size_t capacity, uint32_t *flags,
                           nghttp2_data_source *source, void *)
{
    Http2Stream *h2_stream = source->ptr;
    Bytes rest = bytes_skip(buffer_bytes(&h2_stream->out), h2_stream->sent);
    size_t length =
        size_min(size_min(capacity, rest.len), STREAM_RECORD_SIZE - 9); /* with the frame's header */
    if (rest.len == 0 && !h2_stream->ending)
        return h2_stream->failing ? NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE : NGHTTP2_ERR_DEFERRED;
    memcpy(into, rest.data, length);
    h2_stream->sent += length;
    if (length == rest.len)
        buffer_clear(&h2_stream->out);
    else if (h2_stream->sent > h2_stream->out.len / 2 && h2_stream->sent > FULL_SIZE)
        buffer_drop_front(&h2_stream->out, h2_stream->sent);
    h2_stream->sent = h2_stream->out.len - (rest.len - length);

    if (length == rest.len && h2_stream->ending) {
        *flags |= NGHTTP2_DATA_FLAG_EOF;
        add_trailers(session, h2_stream, flags);
    }
    if (length == rest.len && EXCHANGE(h2_stream->full, false) && h2_stream->peer.ops)
        h2_stream->peer.ops->throttle(h2_stream->peer.self, false);
    return (ssize_t)length;
}

static void send_request(Http2Stream *h2_stream, const HttpHeaders *head, const nghttp2_data_provider *body)
{
    AUTO(vec_free) Pairs pairs = {};
    add_pair(&pairs, bytes_from_string(":method"), head_text(head, head->method), false);
    add_pair(&pairs, bytes_from_string(":scheme"),
             bytes_from_string(stream_tls(h2_stream->http2->stream) ? "https" : "http"), false);
    add_pair(&pairs, bytes_from_string(":authority"), head_value(head, "Host"), false);
    add_pair(&pairs, bytes_from_string(":path"), head_text(head, head->target), false);
    add_fields(&pairs, head);
    h2_stream->answers_head = head_method_is(head, "HEAD");
    h2_stream->id =
        nghttp2_submit_request(h2_stream->http2->session, NULL, pairs.items, pairs.len, body, h2_stream);
    if (h2_stream->id < 0)
        out_of_memory(); /* http2_has_room() has ruled out all else */
}

static void send_response(Http2Stream *h2_stream, const HttpHeaders *head, const nghttp2_data_provider *body)
{
    AUTO(vec_free) Pairs pairs = {};
    char status[STATUS_DIGITS];
    add_pair(&pairs, bytes_from_string(":status"), head_status_text(head, status), false);
    add_fields(&pairs, head);
    nghttp2_session *session = h2_stream->http2->session;
    if (head->status < 200)
        nghttp2_submit_headers(session, NGHTTP2_FLAG_NONE, h2_stream->id, NULL, pairs.items, pairs.len, NULL);
    else
        nghttp2_submit_response(session, h2_stream->id, pairs.items, pairs.len, body);
}

static void send_head(void *self, HttpHeaders *head)
{
    Http2Stream *h2_stream = self;
    const nghttp2_data_provider body = {.source.ptr = h2_stream, .read_callback = read_output};
    if (h2_stream->closed)
        return;
    (head->status ? send_response : send_request)(h2_stream, head, head->body == BODY_NONE ? NULL : &body);
    stream_wake(h2_stream->http2->stream);
}

static void resume_output(const Http2Stream *h2_stream)
{
    if (h2_stream->closed)
        return;
    nghttp2_session_resume_data(h2_stream->http2->session, h2_stream->id);
    stream_wake(h2_stream->http2->stream);
}

static void send_body(void *self, Bytes bytes)
{
    Http2Stream *h2_stream = self;
    if (h2_stream->closed)
        return;
    if (h2_stream->out.len == 0)
        resume_output(h2_stream);
    if (!h2_stream->out.data && bytes.len >= STREAM_RECORD_SIZE / 2)
        buffer_reserve(&h2_stream->out, FULL_SIZE + STREAM_RECORD_SIZE);
    buffer_add(&h2_stream->out, bytes);
    if (h2_stream->out.len - h2_stream->sent >= FULL_SIZE && !EXCHANGE(h2_stream->full, true))
        h2_stream->peer.ops->throttle(h2_stream->peer.self, true);
}

/* A client that is still sending after the response may finish; its data is discarded. */
static void send_end(void *self, HttpHeaders *trailers)
{
    Http2Stream *h2_stream = self;
    h2_stream->ending = true;
    if (trailers->fields.len > 0)
        head_copy(trailers, &h2_stream->trailers);
    if (h2_stream->faces_client)
        throttle(h2_stream, false);
    resume_output(h2_stream);
}

static void send_failure(void *self, const char *cause)
{
    Http2Stream *h2_stream = self;
    h2_stream->failing = true;
    if (!h2_stream->closed && failure_is_unprocessed(cause))
        nghttp2_submit_rst_stream(h2_stream->http2->session, NGHTTP2_FLAG_NONE, h2_stream->id,
                                  cause == FAILED_REFUSED_STREAM ? NGHTTP2_REFUSED_STREAM
                                                                 : NGHTTP2_HTTP_1_1_REQUIRED);
    resume_output(h2_stream);
}

static void release(void *self)
{
    Http2Stream *h2_stream = self;
    h2_stream->peer = (MessageSink){};
    if (h2_stream->closed) {
        streams_free_later(h2_stream->streams, free_h2_stream, h2_stream);
    } else if (!h2_stream->got_end || !h2_stream->ending) {
        nghttp2_submit_rst_stream(h2_stream->http2->session, NGHTTP2_FLAG_NONE, h2_stream->id,
                                  NGHTTP2_CANCEL);
        stream_wake(h2_stream->http2->stream);
    }
}

MessageSink http2_stream_sink(Http2Stream *h2_stream)
{
    static const MessageOps OPS = {.head = send_head,
                                   .body = send_body,
                                   .end = send_end,
                                   .fail = send_failure,
                                   .throttle = throttle,
                                   .release = release};
    return (MessageSink){&OPS, h2_stream};
}
