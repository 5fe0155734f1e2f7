/* The HTTP/1 wire format. A head is always validated and serialised again, never copied through. */
#pragma once

#include <llhttp.h>

#include "proxy/http/message.h"
#include "proxy/transport/stream.h"

typedef enum {
    HTTP1_MORE, /* the input is used up */
    HTTP1_HEAD,
    HTTP1_BODY,
    HTTP1_END, /* `head` now holds the trailers */
    HTTP1_ERROR,
} Http1Event;

typedef struct {
    llhttp_t llhttp;
    HttpHeaders head;
    Bytes body;
    const char *error;
    bool keep_alive, is_http10;
    bool answers_head; /* set by the caller: the response is to a HEAD request */

    /* Private. */
    Http1Event pending_event;
    size_t head_bytes;
    char previous; /* the last byte of the head so far */
    bool in_message, in_body, in_field, stale_head, resuming;
} Http1Parser;

void http1_init(Http1Parser *parser, llhttp_type_t type);
/* Reads up to the next event, and moves *input past what it used. */
Http1Event http1_next(Http1Parser *parser, Bytes *input);
/* At the end of input: whether that completes a response which has no length. */
bool http1_ends_at_close(Http1Parser *parser);
void http1_clear(Http1Parser *parser);

/* `connection` is a value for the Connection field, or NULL. */
void http1_write_head(const HttpHeaders *head, bool chunked, const char *connection, Buffer *out);
void http1_send_body(Stream *stream, bool chunked, Bytes bytes);
void http1_write_last_chunk(const HttpHeaders *trailers, Buffer *out);
