/* One stream of an HTTP/2 connection. Private to http2_connection.c and http2_stream.c. */
#pragma once

#include <nghttp2/nghttp2.h>

#include "proxy/http/http2_handler.h"
#include "proxy/transport/stream.h"

/* A stream's flow-control window, which is also the most that the proxy buffers for a slow reader. */
#define FIRST_WINDOW (64 * KIB)
#define MAX_WINDOW (4 * MIB)

typedef struct Http2Stream Http2Stream;

struct Http2 {
    nghttp2_session *session;
    Streams *streams;
    Stream *stream; /* NULL once it is closed */
    const Http2Handler *handler;
    void *owner;
    LIST_HEAD(, Http2Stream) h2_streams;
    size_t h2_stream_count;
    uint64_t idle_since;
    bool used;           /* a stream has ended on it */
    bool requires_http1; /* the peer sent GOAWAY with HTTP_1_1_REQUIRED */
};

struct Http2Stream {
    LIST_ENTRY(Http2Stream) link;
    Streams *streams;
    Http2 *http2; /* invalid once the stream is closed */
    int32_t id;
    bool faces_client, closed;
    MessageSink peer; /* without ops once it has been released */

    /* The received message. */
    HttpHeaders head;
    size_t head_bytes, unconsumed, window, window_used;
    bool got_head, got_end, throttled, answers_head;

    /* The message to send. */
    Buffer out;
    size_t sent;
    HttpHeaders trailers;
    bool ending, failing, full;
};

Http2Stream *http2_stream_new(Http2 *http2, int32_t id);
MessageSink http2_stream_sink(Http2Stream *h2_stream); /* for the message to send */

/* These pass what nghttp2 has received on to `peer`. */
void http2_stream_take_field(Http2Stream *h2_stream, Bytes name, Bytes value);
void http2_stream_take_head(Http2Stream *h2_stream, bool ends);
void http2_stream_take_data(Http2Stream *h2_stream, Bytes bytes);
void http2_stream_take_end(Http2Stream *h2_stream);
/* `peer` fails with `cause` if its message is incomplete. */
void http2_stream_close(Http2Stream *h2_stream, const char *cause);
