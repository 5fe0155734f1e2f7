#include "proxy/http/http2_connection.h"

#include <stdio.h>

#include "proxy/http/http2_stream.h"

#define MAX_STREAMS 256

static Http2Stream *get_h2_stream(nghttp2_session *session, int32_t id)
{
    return nghttp2_session_get_stream_user_data(session, id);
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    Http2 *http2 = context;
    if (frame->hd.type != NGHTTP2_HEADERS || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    Http2Stream *h2_stream = http2_stream_new(http2, frame->hd.stream_id);
    h2_stream->peer = http2->handler->opened(http2->owner, http2_stream_sink(h2_stream));
    return nghttp2_session_set_stream_user_data(session, h2_stream->id, h2_stream);
}

static int on_field(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                    size_t name_length, const uint8_t *value, size_t value_length, uint8_t, void *)
{
    Http2Stream *h2_stream = get_h2_stream(session, frame->hd.stream_id);
    if (h2_stream && frame->hd.type == NGHTTP2_HEADERS)
        http2_stream_take_field(h2_stream, (Bytes){(const char *)name, name_length},
                                bytes_trim((Bytes){(const char *)value, value_length}));
    return 0;
}

static int on_data_chunk(nghttp2_session *session, uint8_t, int32_t id, const uint8_t *data, size_t length,
                         void *)
{
    /* Only a stream's own window closes, so that a slow reader holds up no other. */
    nghttp2_session_consume_connection(session, length);
    Http2Stream *h2_stream = get_h2_stream(session, id);
    if (h2_stream)
        http2_stream_take_data(h2_stream, (Bytes){(const char *)data, length});
    return 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.error_code == NGHTTP2_HTTP_1_1_REQUIRED)
        ((Http2 *)context)->requires_http1 = true;
    Http2Stream *h2_stream = get_h2_stream(session, frame->hd.stream_id);
    if (!h2_stream || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;
    bool ends = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    if (frame->hd.type == NGHTTP2_HEADERS)
        http2_stream_take_head(h2_stream, ends);
    if (ends)
        http2_stream_take_end(h2_stream);
    return 0;
}

static int on_invalid_frame(nghttp2_session *, const nghttp2_frame *, int error, void *context)
{
    const Http2 *http2 = context;
    if (http2->handler->malformed)
        http2->handler->malformed(http2->owner, nghttp2_strerror(error));
    return 0;
}

static int on_stream_close(nghttp2_session *session, int32_t id, uint32_t code, void *context)
{
    const Http2 *http2 = context;
    Http2Stream *h2_stream = get_h2_stream(session, id);
    if (!h2_stream)
        return 0;
    if (!h2_stream->got_head && (code == NGHTTP2_HTTP_1_1_REQUIRED || http2->requires_http1)) {
        http2_stream_close(h2_stream, FAILED_HTTP1_REQUIRED);
    } else if (!h2_stream->got_head && code == NGHTTP2_REFUSED_STREAM) {
        http2_stream_close(h2_stream, FAILED_REFUSED_STREAM);
    } else {
        char cause[128];
        (void)snprintf(cause, sizeof(cause), "it broke the request off: %s", nghttp2_http2_strerror(code));
        http2_stream_close(h2_stream, cause);
    }
    return 0;
}

static void free_connection(void *object)
{
    nghttp2_session_del(((Http2 *)object)->session);
    free(object);
}

static void http2_close(Http2 *http2, const char *reason)
{
    AUTO(free) char *cause = xasprintf(CONNECTION_LOST "%s", reason);
    const char *unanswered_cause = http2->used ? FAILED_STALE : cause;
    if (http2->requires_http1)
        unanswered_cause = FAILED_HTTP1_REQUIRED;
    stream_close(TAKE(http2->stream), CLOSE_FLUSH);
    for (Http2Stream *h2_stream; (h2_stream = LIST_FIRST(&http2->h2_streams));)
        http2_stream_close(h2_stream, h2_stream->got_head ? cause : unanswered_cause);
    http2->handler->closed(http2->owner);
    streams_free_later(http2->streams, free_connection, http2);
}

static size_t on_data(void *owner, Stream *stream, Bytes bytes)
{
    Http2 *http2 = owner;
    stream_wake(stream);
    ssize_t r = nghttp2_session_mem_recv(http2->session, (const uint8_t *)bytes.data, bytes.len);
    if (r < 0) {
        on_invalid_frame(NULL, NULL, (int)r, http2);
        http2_close(http2, nghttp2_strerror((int)r));
    }
    return bytes.len;
}

static void on_writable(void *owner, Stream *stream)
{
    Http2 *http2 = owner;
    const uint8_t *frame;
    ssize_t length = 0;
    while (!stream_is_full(stream) && (length = nghttp2_session_mem_send(http2->session, &frame)) > 0)
        stream_write(stream, (Bytes){(const char *)frame, (size_t)length});
    if (length < 0 ||
        (!nghttp2_session_want_read(http2->session) && !nghttp2_session_want_write(http2->session)))
        http2_close(http2, "it broke the rules of HTTP/2");
}

static void on_drained(void *, Stream *stream)
{
    stream_wake(stream);
}

static void on_ended(void *owner, Stream *, const char *failure)
{
    http2_close(owner, failure ? failure : CLOSED_EARLY);
}

static void *allocate(size_t size, void *)
{
    return check_alloc(malloc(size));
}

static void *allocate_zeroed(size_t count, size_t size, void *)
{
    return check_alloc(calloc(count, size));
}

static void *reallocate(void *memory, size_t size, void *)
{
    return check_alloc(realloc(memory, size));
}

static void wipe_memory(void *memory, void *)
{
    free_wiped(memory);
}

static int session_new(Http2 *http2)
{
    static nghttp2_session_callbacks *callbacks;
    static nghttp2_option *options;
    if (!callbacks) {
        TRY(nghttp2_session_callbacks_new(&callbacks));
        nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
        nghttp2_session_callbacks_set_on_header_callback(callbacks, on_field);
        nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data_chunk);
        nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
        nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, on_invalid_frame);
        nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
        TRY(nghttp2_option_new(&options));
        nghttp2_option_set_no_auto_window_update(options, 1);
        nghttp2_option_set_no_closed_streams(options, 1);
        nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1);
        nghttp2_option_set_max_send_header_block_length(options, 4 * HEAD_MAX_BYTES);
    }
    nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, FIRST_WINDOW},
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, MAX_STREAMS},
        {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
    };
    bool is_server = http2->handler->opened;
    /* What goes to a host holds secrets. */
    nghttp2_mem allocator = {
        .malloc = allocate, .free = wipe_memory, .calloc = allocate_zeroed, .realloc = reallocate};
    if (is_server)
        TRY(nghttp2_session_server_new2(&http2->session, callbacks, http2, options));
    else
        TRY(nghttp2_session_client_new3(&http2->session, callbacks, http2, options, &allocator));
    TRY(nghttp2_submit_settings(http2->session, NGHTTP2_FLAG_NONE, settings, COUNT(settings) - is_server));
    return nghttp2_session_set_local_window_size(http2->session, NGHTTP2_FLAG_NONE, 0, 1 << 30);
}

Http2 *http2_new(Streams *streams, Stream *stream, const Http2Handler *handler, void *owner)
{
    static const StreamHandler HANDLER = {
        .data = on_data, .writable = on_writable, .drained = on_drained, .ended = on_ended};
    Http2 *http2 = NEW(Http2);
    *http2 = (Http2){.streams = streams, .stream = stream, .handler = handler, .owner = owner};
    http2->idle_since = uv_now(streams->loop);
    if (session_new(http2) < 0)
        out_of_memory();
    stream_hand_over(stream, &HANDLER, http2);
    return http2;
}

bool http2_has_room(const Http2 *http2)
{
    uint32_t limit =
        nghttp2_session_get_remote_settings(http2->session, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
    return http2->stream && http2->h2_stream_count < size_min(size_max(limit, 1), MAX_STREAMS) &&
           nghttp2_session_check_request_allowed(http2->session);
}

MessageSink http2_request(Http2 *http2, MessageSink response)
{
    Http2Stream *h2_stream = http2_stream_new(http2, 0);
    h2_stream->peer = response;
    return http2_stream_sink(h2_stream);
}

void http2_expire(Http2 *http2, uint64_t idle_ms)
{
    if (http2->stream && http2->h2_stream_count == 0 &&
        uv_now(http2->streams->loop) - http2->idle_since > idle_ms) {
        nghttp2_session_terminate_session(http2->session, NGHTTP2_NO_ERROR);
        stream_wake(http2->stream);
    }
}
