#include "proxy/http/response_filter.h"

#include "proxy/http/inject.h"
#include "proxy/http/upstream.h"

#define MAX_HELD_BYTES (64 * KIB)
#define FLUSH_TIMEOUT_MS 500

/* Content types with length-prefixed messages, and the fields that negotiate their compression. */
static const struct {
    const char *type, *coding, *accepts;
} FRAMED_TYPES[] = {
    {.type = "application/grpc", .coding = "Grpc-Encoding", .accepts = "Grpc-Accept-Encoding"},
    {.type = "application/connect+",
     .coding = "Connect-Content-Encoding",
     .accepts = "Connect-Accept-Encoding"},
};

static void restrict_codings(HttpHeaders *head, const char *name, bool allows_compression)
{
    AUTO(buffer_clear) Buffer kept = {};
    for (Bytes rest = head_value(head, name); allows_compression && rest.len > 0;) {
        Bytes item = bytes_trim(bytes_split_next(&rest, ',')), weight = item;
        Coding coding = coding_named(bytes_trim(bytes_split_next(&weight, ';')));
        /* Brotli and zstd are readable too, but with a delay that would stall an event stream. */
        if (item.len > 0 && (coding == CODING_NONE || coding == CODING_GZIP || coding == CODING_DEFLATE)) {
            buffer_add_text(&kept, kept.len > 0 ? "," : "");
            buffer_add(&kept, item);
        }
    }
    head_set(head, name, kept.len > 0 ? kept.data : "identity");
}

void response_filter_prepare_request(ResponseFilter *filter, const Route *route, HttpHeaders *head)
{
    *filter = (ResponseFilter){.route = route, .scrubber.store = route->destination->store};
    Bytes authorization = head_value(head, "Authorization");
    filter->is_identity_request = bytes_contain(authorization, bytes_from_string("/sts/aws4_request")) ||
                                  bytes_contain(authorization, bytes_from_string("/iam/aws4_request"));
    /* Injection can still add a pattern of up to NOTED_MAX_BYTES for this request. */
    range_widen_request(&filter->range, head,
                        size_max(store_get_longest_scrub_pattern(filter->scrubber.store), NOTED_MAX_BYTES));
    filter->needs_gate = filter->range.is_widened && head->body == BODY_NONE && head_method_is(head, "GET");
    /* A range of a compressed body costs a download of the whole. */
    restrict_codings(head, "Accept-Encoding", !filter->range.is_widened);
    ARRAY_EACH(kind, FRAMED_TYPES)
        if (head_find(head, kind->accepts))
            restrict_codings(head, kind->accepts, true);
    if (head->websocket)
        head_remove(head, "Sec-WebSocket-Extensions");
}

static void scrub_span(const ResponseFilter *filter, HttpHeaders *head, Span *span)
{
    AUTO(buffer_clear) Buffer scrubbed = {};
    const Secret *secret = store_scrub(filter->scrubber.store, head_text(head, *span), &scrubbed);
    if (secret)
        *span = head_store(head, buffer_bytes(&scrubbed));
    report_scrubbed(filter->route->destination, secret);
}

static void scrub_head(const ResponseFilter *filter, HttpHeaders *head)
{
    /* Fast path: one search of the whole storage. */
    if (!scrubber_matches(&(Scrubber){.store = filter->scrubber.store}, buffer_bytes(&head->storage)))
        return;
    scrub_span(filter, head, &head->reason);
    VEC_EACH(field, &head->fields) {
        scrub_span(filter, head, &field->name);
        scrub_span(filter, head, &field->value);
    }
}

static void prepare_plain_body(ResponseFilter *filter, HttpHeaders *head)
{
    Bytes type = head_value(head, "Content-Type");
    ARRAY_EACH(kind, FRAMED_TYPES) {
        if (head->status == 200 && bytes_has_prefix_nocase(type, kind->type) &&
            !bytes_has_prefix_nocase(type, "application/grpc-web-text")) {
            filter->grpc =
                (GrpcFilter){.coding = coding_of_field(head, kind->coding), .scrubber = &filter->scrubber};
            head_set_streamed(head);
        }
    }
    if (head->body == BODY_SIZED && head->length <= MAX_HELD_BYTES &&
        !store_keeps_lengths(filter->scrubber.store))
        head_copy(head, &filter->held_head);
    else
        filter->scrubber.keeps_length = head->body == BODY_SIZED;
}

/* Chooses how the body is read. Returns NULL, or why it cannot be. */
static const char *prepare_body(ResponseFilter *filter, HttpHeaders *head, Coding coding)
{
    if (coding == CODING_UNREADABLE || (coding != CODING_NONE && filter->range.is_fragment && !filter->gate))
        return "its response is compressed in a way that cannot be checked for secrets";
    if (coding != CODING_NONE && !filter->range.is_fragment) {
        filter->range.is_trimmed = false;
        filter->deflate = deflate_filter_new(coding, &filter->scrubber);
        head_set_streamed(head);
    } else if (filter->range.is_trimmed) {
        filter->scrubber.keeps_length = true;
    } else {
        prepare_plain_body(filter, head);
    }
    return NULL;
}

static void on_head(void *self, HttpHeaders *head)
{
    ResponseFilter *filter = self;
    /* A client may store a body again, where a sentinel for an access key ID would corrupt it. */
    filter->scrubber.keeps_key_ids = head->status / 100 == 2 && !filter->is_identity_request;
    size_t margin = size_max(store_get_longest_scrub_pattern(filter->scrubber.store), 1) - 1;
    const char *error = range_narrow_response(&filter->range, head, margin);
    Coding coding = coding_of_field(head, "Content-Encoding");
    if (!error && filter->gate && filter->range.is_fragment && coding != CODING_NONE &&
        coding != CODING_UNREADABLE) {
        ObjectVersion object = {.response = head,
                                .coding = coding,
                                .length = filter->range.complete_length,
                                .keeps_key_ids = filter->scrubber.keeps_key_ids};
        if (!range_gate_admit(filter->gate, object))
            return;
    }

    scrub_head(filter, head);
    if (!error && head->body != BODY_NONE)
        error = prepare_body(filter, head, coding);
    else if (!error && head->websocket && head_find(head, "Sec-WebSocket-Extensions"))
        error = "it uses a WebSocket extension that cannot be checked for secrets";
    if (error)
        filter->next.ops->fail(filter->next.self, error);
    else if (!filter->held_head.status)
        filter->next.ops->head(filter->next.self, head);
}

static void write_trimmed(void *context, Bytes bytes)
{
    ResponseFilter *filter = context;
    sink_write((BytesSink){filter->next.ops->body, filter->next.self},
               range_trim_body(&filter->range, bytes));
}

static BytesSink get_output_sink(ResponseFilter *filter)
{
    if (filter->range.is_trimmed)
        return (BytesSink){.take = write_trimmed, .context = filter};
    if (filter->held_head.status)
        return buffer_sink(&filter->held_body);
    return (BytesSink){filter->next.ops->body, filter->next.self};
}

static void on_flush_timer(uv_timer_t *timer)
{
    ResponseFilter *filter = timer->data;
    scrubber_flush_prefix(&filter->scrubber, get_output_sink(filter));
}

static void start_flush_timer(ResponseFilter *filter)
{
    if (!filter->flush_timer) {
        filter->flush_timer = NEW(uv_timer_t);
        uv_timer_init(filter->route->destination->streams->loop, filter->flush_timer);
        filter->flush_timer->data = filter;
    }
    uv_timer_start(filter->flush_timer, on_flush_timer, FLUSH_TIMEOUT_MS, 0);
}

static void feed_body(ResponseFilter *filter, Bytes bytes, bool last)
{
    const char *error = NULL;
    if (filter->range.is_trimmed && !range_count_input(&filter->range, bytes.len, last)) {
        error = "the length of its body disagrees with its Content-Range";
    } else if (filter->deflate) {
        error = deflate_filter_feed(filter->deflate, bytes, last, get_output_sink(filter));
    } else if (filter->grpc.scrubber) {
        error = grpc_filter_feed(&filter->grpc, bytes, last, get_output_sink(filter));
    } else {
        scrubber_feed(&filter->scrubber, bytes, last, get_output_sink(filter));
        if (scrubber_waits(&filter->scrubber) && !filter->scrubber.keeps_length)
            start_flush_timer(filter);
    }
    report_scrubbed(filter->route->destination, TAKE(filter->scrubber.found));
    if (error)
        filter->next.ops->fail(filter->next.self, error);
}

static void on_body(void *self, Bytes bytes)
{
    feed_body(self, bytes, false);
}

static void on_end(void *self, HttpHeaders *trailers)
{
    ResponseFilter *filter = self;
    const MessageSink next = filter->next;
    feed_body(filter, bytes_from_string(""), true);
    if (filter->held_head.status) {
        if (filter->held_body.len != filter->held_head.length)
            head_set_length(&filter->held_head, filter->held_body.len);
        next.ops->head(next.self, &filter->held_head);
        sink_write((BytesSink){next.ops->body, next.self}, buffer_bytes(&filter->held_body));
    }
    if (filter->range.is_widened && filter->range.is_trimmed)
        range_remove_checksums(trailers);
    scrub_head(filter, trailers);
    next.ops->end(next.self, trailers);
}

static void on_fail(void *self, const char *cause)
{
    const MessageSink next = ((ResponseFilter *)self)->next;
    next.ops->fail(next.self, cause);
}

static void on_throttle(void *self, bool stop)
{
    const MessageSink next = ((ResponseFilter *)self)->next;
    next.ops->throttle(next.self, stop);
}

MessageSink response_filter_connect(ResponseFilter *filter, const Signing *signing, MessageSink next)
{
    static const MessageOps OPS = {
        .head = on_head, .body = on_body, .end = on_end, .fail = on_fail, .throttle = on_throttle};
    filter->next = next;
    if (signing->key)
        filter->range.is_signed = false; /* the proxy has signed the widened range */
    if (filter->needs_gate)
        return range_gate_new(filter->route, signing, (MessageSink){&OPS, filter}, &filter->gate);
    return upstream_new(filter->route, (MessageSink){&OPS, filter});
}

static void on_timer_closed(uv_handle_t *timer)
{
    free(timer);
}

void response_filter_clear(ResponseFilter *filter)
{
    if (filter->flush_timer)
        uv_close((uv_handle_t *)filter->flush_timer, on_timer_closed);
    deflate_filter_free(filter->deflate);
    grpc_filter_clear(&filter->grpc);
    scrubber_clear(&filter->scrubber);
    head_clear(&filter->held_head);
    buffer_clear(&filter->held_body);
}
