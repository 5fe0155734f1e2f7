#include "proxy/http/http1_codec.h"

#include <stdio.h>

static int set_error(Http1Parser *parser, const char *error)
{
    parser->error = error;
    return -1;
}

/* A span arrives in pieces, which lie next to each other in the storage. */
static int extend_span(Http1Parser *parser, Span *span, const char *data, size_t length)
{
    Span piece = head_store(&parser->head, (Bytes){data, length});
    *span = span->len ? (Span){span->offset, span->len + piece.len} : piece;
    return parser->head.storage.len > HEAD_MAX_BYTES ? set_error(parser, "the head is over 128 KiB") : 0;
}

static int on_begin(llhttp_t *llhttp)
{
    Http1Parser *parser = llhttp->data;
    head_reset(&parser->head);
    parser->in_message = true;
    return 0;
}

static int on_url(llhttp_t *llhttp, const char *data, size_t length)
{
    Http1Parser *parser = llhttp->data;
    return extend_span(parser, &parser->head.target, data, length);
}

static int on_status(llhttp_t *llhttp, const char *data, size_t length)
{
    Http1Parser *parser = llhttp->data;
    return extend_span(parser, &parser->head.reason, data, length);
}

static int on_name(llhttp_t *llhttp, const char *data, size_t length)
{
    Http1Parser *parser = llhttp->data;
    HttpHeaders *head = &parser->head;
    if (!parser->in_field)
        VEC_PUSH(&head->fields, (Field){});
    parser->in_field = true;
    return extend_span(parser, &head->fields.items[head->fields.len - 1].name, data, length);
}

static int on_name_complete(llhttp_t *llhttp)
{
    ((Http1Parser *)llhttp->data)->in_field = false;
    return 0;
}

static int on_value(llhttp_t *llhttp, const char *data, size_t length)
{
    Http1Parser *parser = llhttp->data;
    return extend_span(parser, &parser->head.fields.items[parser->head.fields.len - 1].value, data, length);
}

static bool is_text(Bytes text)
{
    bool control = false;
    for (size_t i = 0; i < text.len; i++)
        control |= ((uint8_t)text.data[i] < 0x20 && text.data[i] != '\t') || text.data[i] == 0x7f;
    return !control;
}

static bool is_hop_by_hop(Bytes name)
{
    return bytes_equal_nocase(name, "Connection") || bytes_equal_nocase(name, "Keep-Alive") ||
           bytes_equal_nocase(name, "Upgrade") || bytes_equal_nocase(name, "Proxy-Connection") ||
           bytes_equal_nocase(name, "Transfer-Encoding") || bytes_equal_nocase(name, "HTTP2-Settings");
}

static int check_fields(Http1Parser *parser)
{
    HttpHeaders *head = &parser->head;
    size_t kept = 0, codings = 0;
    VEC_EACH(field, &head->fields) {
        Bytes name = head_text(head, field->name), value = head_text(head, field->value);
        if (name.len == 0 || memchr(name.data, ' ', name.len) || !is_text(name) || !is_text(value))
            return set_error(parser, "a header holds a control character");
        value = bytes_trim(value);
        field->value = (Span){(uint32_t)(value.data - head->storage.data), (uint32_t)value.len};
        if (bytes_equal_nocase(name, "Transfer-Encoding") &&
            (codings++ > 0 || !bytes_equal_nocase(value, "chunked")))
            return set_error(parser, "the only transfer coding that is understood is chunked");
        head->websocket |= parser->llhttp.upgrade && bytes_equal_nocase(name, "Upgrade") &&
                           bytes_equal_nocase(value, "websocket");
        if (!is_hop_by_hop(name))
            head->fields.items[kept++] = *field;
    }
    head->fields.len = kept;
    return 0;
}

static int on_head(llhttp_t *llhttp)
{
    Http1Parser *parser = llhttp->data;
    HttpHeaders *head = &parser->head;
    bool request = llhttp->type == HTTP_REQUEST;
    if (llhttp->http_major != 1)
        return set_error(parser, "this is not HTTP/1");
    if (!is_text(head_text(head, head->target)) || !is_text(head_text(head, head->reason)))
        return set_error(parser, "the first line holds a control character");
    if (llhttp->flags & F_TRANSFER_ENCODING && (llhttp->flags & F_CONTENT_LENGTH || llhttp->http_minor == 0))
        return set_error(parser, "the length of the body is ambiguous");
    TRY(check_fields(parser));
    if (!request && llhttp->status_code < 100)
        return set_error(parser, "the status is not valid");

    if (request)
        head->method =
            head_store(head, bytes_from_string(llhttp_method_name((llhttp_method_t)llhttp->method)));
    head->status = request ? 0 : llhttp->status_code;
    head->length = llhttp->content_length;
    if (!request &&
        (parser->answers_head || head->status < 200 || head->status == 204 || head->status == 304))
        llhttp->flags |= F_SKIPBODY;
    else if (llhttp->flags & F_CONTENT_LENGTH)
        head->body = head->length > 0 ? BODY_SIZED : BODY_NONE;
    else if (llhttp->flags & F_CHUNKED || !request)
        head->body = BODY_STREAMED;

    llhttp->upgrade = 0; /* whether the protocol changes is the caller's decision */
    parser->keep_alive = llhttp_should_keep_alive(llhttp);
    parser->is_http10 = llhttp->http_minor == 0;
    parser->pending_event = HTTP1_HEAD;
    return HPE_PAUSED;
}

static int on_body(llhttp_t *llhttp, const char *data, size_t length)
{
    ((Http1Parser *)llhttp->data)->body = (Bytes){data, length};
    return 0;
}

static int on_chunk(llhttp_t *llhttp)
{
    return ((Http1Parser *)llhttp->data)->body.len > 0 ? HPE_PAUSED : 0;
}

static int on_end(llhttp_t *llhttp)
{
    Http1Parser *parser = llhttp->data;
    TRY(check_fields(parser));
    head_remove(&parser->head, "Content-Length");
    parser->pending_event = HTTP1_END;
    return HPE_PAUSED;
}

static const llhttp_settings_t SETTINGS = {
    .on_message_begin = on_begin,
    .on_url = on_url,
    .on_status = on_status,
    .on_header_field = on_name,
    .on_header_field_complete = on_name_complete,
    .on_header_value = on_value,
    .on_headers_complete = on_head,
    .on_body = on_body,
    .on_chunk_complete = on_chunk,
    .on_message_complete = on_end,
};

void http1_init(Http1Parser *parser, llhttp_type_t type)
{
    *parser = (Http1Parser){};
    llhttp_init(&parser->llhttp, type, &SETTINGS);
    parser->llhttp.data = parser;
}

/* llhttp 8 takes a bare CR or LF for a line's end, where the next parser might not. */
static bool has_only_crlf(Bytes text, char *previous)
{
    for (size_t i = 0; i < text.len; *previous = text.data[i++])
        if ((*previous == '\r') != (text.data[i] == '\n'))
            return false;
    return true;
}

static void run_parser(Http1Parser *parser, Bytes *input)
{
    llhttp_errno_t status = llhttp_execute(&parser->llhttp, input->data, input->len);
    size_t used =
        status == HPE_OK ? input->len : (size_t)(llhttp_get_error_pos(&parser->llhttp) - input->data);
    parser->resuming = status == HPE_PAUSED && parser->pending_event == HTTP1_HEAD;
    if (status == HPE_PAUSED)
        llhttp_resume(&parser->llhttp);
    else if (status != HPE_OK && !parser->error)
        parser->error = llhttp_get_error_reason(&parser->llhttp);

    if (!parser->error && !parser->in_body) {
        parser->head_bytes += used;
        if (parser->head_bytes > HEAD_MAX_BYTES)
            parser->error = "the head is over 128 KiB";
        if (parser->llhttp.type == HTTP_REQUEST &&
            !has_only_crlf(bytes_truncate(*input, used), &parser->previous))
            parser->error = "a line of the head does not end with CR LF";
    }
    *input = bytes_skip(*input, parser->error ? input->len : used);
}

Http1Event http1_next(Http1Parser *parser, Bytes *input)
{
    if (EXCHANGE(parser->stale_head, false))
        head_reset(&parser->head);
    parser->body = bytes_from_string("");
    while (!parser->error && !parser->pending_event && parser->body.len == 0 &&
           (input->len > 0 || parser->resuming))
        run_parser(parser, input);
    if (parser->error)
        return HTTP1_ERROR;
    if (parser->body.len > 0)
        return HTTP1_BODY;

    Http1Event event = EXCHANGE(parser->pending_event, HTTP1_MORE);
    if (event == HTTP1_HEAD) {
        parser->stale_head = parser->in_body = true;
    } else if (event == HTTP1_END) {
        parser->in_message = parser->in_body = false;
        parser->head_bytes = 0;
        llhttp_reset(&parser->llhttp);
    }
    return event;
}

bool http1_ends_at_close(Http1Parser *parser)
{
    return parser->in_body && llhttp_message_needs_eof(&parser->llhttp);
}

void http1_clear(Http1Parser *parser)
{
    head_clear(&parser->head);
}

static void write_fields(const HttpHeaders *head, Buffer *out)
{
    VEC_EACH(field, &head->fields) {
        buffer_add(out, head_text(head, field->name));
        buffer_add_text(out, ": ");
        buffer_add(out, head_text(head, field->value));
        buffer_add_text(out, "\r\n");
    }
}

void http1_write_head(const HttpHeaders *head, bool chunked, const char *connection, Buffer *out)
{
    if (head->status) {
        char line[] = "HTTP/1.1 000 ";
        head_status_text(head, line + strlen("HTTP/1.1 "));
        buffer_add_text(out, line);
        buffer_add(out, head_text(head, head->reason));
        buffer_add_text(out, "\r\n");
    } else {
        buffer_add(out, head_text(head, head->method));
        buffer_add_byte(out, ' ');
        buffer_add(out, head_text(head, head->target));
        buffer_add_text(out, " HTTP/1.1\r\n");
    }
    write_fields(head, out);
    if (chunked)
        buffer_add_text(out, "Transfer-Encoding: chunked\r\n");
    if (head->websocket)
        buffer_add_text(out, "Connection: Upgrade\r\nUpgrade: websocket\r\n");
    else if (connection)
        buffer_format(out, "Connection: %s\r\n", connection);
    buffer_add_text(out, "\r\n");
}

void http1_send_body(Stream *stream, bool chunked, Bytes bytes)
{
    char size[20];
    if (chunked)
        stream_write(stream, (Bytes){size, (size_t)snprintf(size, sizeof(size), "%zx\r\n", bytes.len)});
    stream_write(stream, bytes);
    if (chunked)
        stream_write(stream, bytes_from_string("\r\n"));
}

void http1_write_last_chunk(const HttpHeaders *trailers, Buffer *out)
{
    buffer_add_text(out, "0\r\n");
    write_fields(trailers, out);
    buffer_add_text(out, "\r\n");
}
