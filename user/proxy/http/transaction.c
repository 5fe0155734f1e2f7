#include "proxy/http/transaction.h"

#include "base/log.h"
#include "proxy/http/issuance.h"
#include "proxy/http/response_filter.h"
#include "proxy/http/sigv4.h"
#include "proxy/http/upstream.h"

#define TOO_LARGE_TO_SIGN "the body is over 64 MiB, and its AWS signature gives no X-Amz-Content-Sha256"
#define TOO_LARGE_TO_CHECK \
    "the body is over 64 MiB, too large to check whether it requests a credential (" ALLOW_ISSUERS_KEY ")"

typedef struct {
    Route route;
    MessageSink client, upstream;
    bool is_finished; /* nothing more goes to either side */
    bool has_response_head, is_head_request, wants_websocket;
    /* A request whose body is being searched for a credential, or has to be signed. */
    HttpHeaders held_head;
    Buffer held_body;
    size_t hold_limit;
    Signing signing;
    PendingIssuers pending_issuers;
    ResponseFilter filter;
} Transaction;

static const MessageOps RESPONSE;

void refusal_make(const Destination *destination, unsigned status, const char *cause, HttpHeaders *head,
                  Buffer *body)
{
    buffer_format(body, "credguard: %s: %s\n", destination->label, cause);
    head->status = status;
    head->reason =
        head_store(head, bytes_from_string(status == 502 ? "Bad Gateway" : "Refused by credguard"));
    head_set(head, "Content-Type", "text/plain; charset=utf-8");
    head_set_length(head, body->len);
}

static void refuse_request(Transaction *transaction, unsigned status, const char *cause)
{
    const MessageSink client = transaction->client;
    if (EXCHANGE(transaction->is_finished, true))
        return;
    destination_report(transaction->route.destination, cause);
    message_release(&transaction->upstream);
    if (transaction->has_response_head) {
        client.ops->fail(client.self, cause);
        return;
    }
    AUTO(head_clear) HttpHeaders head = {};
    AUTO(buffer_clear) Buffer body = {};
    refusal_make(transaction->route.destination, status, cause, &head, &body);
    head.body = transaction->is_head_request ? BODY_NONE : head.body;
    client.ops->head(client.self, &head);
    if (!transaction->is_head_request)
        client.ops->body(client.self, buffer_bytes(&body));
    client.ops->end(client.self, &(HttpHeaders){});
}

static bool is_host_header_valid(const HttpHeaders *head, const Host *expected)
{
    size_t count = 0;
    VEC_EACH(field, &head->fields)
        count += bytes_equal_nocase(head_text(head, field->name), "Host");
    Host named;
    return count == 1 && host_parse(head_value(head, "Host"), &named) && streq(named.name, expected->name) &&
           (named.port == 0 || named.port == expected->port);
}

/* `body` is NULL unless it has been held whole. */
static void send_head(Transaction *transaction, HttpHeaders *head, Bytes *body)
{
    const Route *route = &transaction->route;
    AUTO(buffer_clear) Buffer swapped = {};
    if (transaction->signing.key)
        sigv4_learn_style(&transaction->signing, head, body);
    response_filter_prepare_request(&transaction->filter, route, head);
    if (!transaction->signing.passes)
        inject_head(route, head);
    if (body && !transaction->signing.passes && inject_body(route, head, *body, &swapped)) {
        *body = buffer_bytes(&swapped);
        if (head->body == BODY_SIZED && head->length != swapped.len)
            head_set_length(head, swapped.len);
    }
    if (transaction->signing.key)
        sigv4_sign(&transaction->signing, head, body);

    const MessageSink response = {.ops = &RESPONSE, .self = transaction};
    transaction->upstream = response_filter_connect(&transaction->filter, &transaction->signing, response);
    transaction->upstream.ops->head(transaction->upstream.self, head);
    if (body && body->len > 0)
        transaction->upstream.ops->body(transaction->upstream.self, *body);
}

/* Whether nothing can be sent before the whole body has arrived. */
static bool needs_whole_body(const Transaction *transaction, const HttpHeaders *head)
{
    return transaction->signing.needs_body ||
           (transaction->pending_issuers.len > 0 && head->body != BODY_NONE);
}

static void refuse_large_body(Transaction *transaction)
{
    refuse_request(transaction, 413,
                   transaction->signing.needs_body ? TOO_LARGE_TO_SIGN : TOO_LARGE_TO_CHECK);
}

/* Refuses the request unless `cause` is NULL, and frees that. Returns whether the request may go on. */
static bool apply_issuance_check(Transaction *transaction, char *cause)
{
    AUTO(free) char *owned = cause;
    if (owned)
        refuse_request(transaction, 403, owned);
    return !owned;
}

static bool check_issuance_body(Transaction *transaction, const HttpHeaders *head, Bytes body)
{
    return apply_issuance_check(transaction, issuance_check_body(&transaction->pending_issuers, head, body));
}

static bool check_head(Transaction *transaction, HttpHeaders *head)
{
    const Destination *destination = transaction->route.destination;
    if (!head_find(head, "Host"))
        head_set(head, "Host", destination->label);
    Bytes target = head_text(head, head->target);
    const char *signing_error = sigv4_examine(&transaction->route, head, &transaction->signing);
    if (!destination->allowed)
        refuse_request(transaction, 403, NO_LONGER_ALLOWED);
    else if (!is_host_header_valid(head, &destination->host))
        refuse_request(transaction, 421, "the Host header is not the host that was dialled");
    else if (head_method_is(head, "CONNECT") ||
             !(bytes_has_prefix_nocase(target, "/") || bytes_equal_nocase(target, "*")))
        refuse_request(transaction, 400, "the request's target is not a path");
    else if (signing_error)
        refuse_request(transaction, 403, signing_error);
    Bytes service = sigv4_get_service(&transaction->signing, head);
    if (transaction->is_finished ||
        !apply_issuance_check(transaction,
                              issuance_check_head(destination, head, service, &transaction->pending_issuers)))
        return false;
    if (head->body == BODY_NONE)
        return check_issuance_body(transaction, head, bytes_from_string(""));
    if (needs_whole_body(transaction, head) && head->body == BODY_SIZED &&
        head->length > SIGNED_BODY_MAX_BYTES)
        refuse_large_body(transaction);
    return !transaction->is_finished;
}

static void on_request_head(void *self, HttpHeaders *head)
{
    Transaction *transaction = self;
    log_debug("request to %s over %s", transaction->route.destination->label,
              transaction->route.http2 ? "HTTP/2" : "HTTP/1");
    transaction->is_head_request = head_method_is(head, "HEAD");
    transaction->wants_websocket = head->websocket;
    if (transaction->is_finished || !check_head(transaction, head))
        return;
    transaction->route.is_signed = transaction->signing.key;
    if (needs_whole_body(transaction, head))
        transaction->hold_limit = SIGNED_BODY_MAX_BYTES;
    else if (!transaction->signing.passes)
        transaction->hold_limit = inject_body_limit(&transaction->route, head);
    if (transaction->hold_limit == 0) {
        send_head(transaction, head, NULL);
        return;
    }
    if (bytes_equal_nocase(head_value(head, "Expect"), "100-continue")) {
        head_remove(head, "Expect");
        transaction->client.ops->head(transaction->client.self, &(HttpHeaders){.status = 100});
    }
    head_copy(head, &transaction->held_head);
}

static void stream_body(const Transaction *transaction, Bytes bytes)
{
    report_unreplaced_sentinel(&transaction->route, bytes);
    transaction->upstream.ops->body(transaction->upstream.self, bytes);
}

static void clear_held_request(Transaction *transaction)
{
    transaction->hold_limit = 0;
    head_clear(&transaction->held_head);
    buffer_clear(&transaction->held_body);
}

static void on_request_body(void *self, Bytes bytes)
{
    Transaction *transaction = self;
    if (transaction->is_finished)
        return;
    if (transaction->hold_limit == 0) {
        stream_body(transaction, bytes);
        return;
    }
    buffer_add(&transaction->held_body, bytes);
    if (transaction->held_body.len <= transaction->hold_limit)
        return;
    if (needs_whole_body(transaction, &transaction->held_head)) {
        refuse_large_body(transaction);
    } else {
        send_head(transaction, &transaction->held_head, NULL);
        stream_body(transaction, buffer_bytes(&transaction->held_body));
    }
    clear_held_request(transaction);
}

static void on_request_end(void *self, HttpHeaders *trailers)
{
    Transaction *transaction = self;
    if (transaction->is_finished)
        return;
    if (transaction->hold_limit > 0) {
        Bytes body = buffer_bytes(&transaction->held_body);
        if (!check_issuance_body(transaction, &transaction->held_head, body))
            return;
        send_head(transaction, &transaction->held_head, &body);
        clear_held_request(transaction);
    }
    transaction->upstream.ops->end(transaction->upstream.self, trailers);
}

static void on_request_fail(void *self, const char *cause)
{
    refuse_request(self, 400, cause);
}

static void on_request_throttle(void *self, bool stop)
{
    const MessageSink upstream = ((Transaction *)self)->upstream;
    if (upstream.ops)
        upstream.ops->throttle(upstream.self, stop);
}

static void free_transaction(void *self)
{
    Transaction *transaction = self;
    clear_held_request(transaction);
    response_filter_clear(&transaction->filter);
    free(transaction->pending_issuers.items);
    free(transaction);
}

static void on_request_release(void *self)
{
    Transaction *transaction = self;
    transaction->is_finished = true;
    message_release(&transaction->upstream);
    streams_free_later(transaction->route.destination->streams, free_transaction, transaction);
}

static void on_response_head(void *self, HttpHeaders *head)
{
    Transaction *transaction = self;
    log_debug("response from %s: status %u", transaction->route.destination->label, (unsigned)head->status);
    if (head->status == 101 && !(head->websocket && transaction->wants_websocket))
        refuse_request(transaction, 502, "it switched to a protocol that was not asked for");
    if (transaction->is_finished)
        return;
    transaction->has_response_head = head->status >= 200 || head->status == 101;
    transaction->client.ops->head(transaction->client.self, head);
}

static void on_response_body(void *self, Bytes bytes)
{
    const Transaction *transaction = self;
    if (!transaction->is_finished)
        transaction->client.ops->body(transaction->client.self, bytes);
}

static void on_response_end(void *self, HttpHeaders *trailers)
{
    Transaction *transaction = self;
    if (EXCHANGE(transaction->is_finished, true))
        return;
    message_release(&transaction->upstream);
    transaction->client.ops->end(transaction->client.self, trailers);
}

static void on_response_fail(void *self, const char *cause)
{
    Transaction *transaction = self;
    /* An HTTP/2 client gets the host's error code instead of a 502, so that it can retry. */
    if (transaction->route.http2 && failure_is_unprocessed(cause))
        transaction->has_response_head = true;
    refuse_request(transaction, 502, cause);
}

static void on_response_throttle(void *self, bool stop)
{
    const MessageSink client = ((Transaction *)self)->client;
    client.ops->throttle(client.self, stop);
}

static const MessageOps RESPONSE = {.head = on_response_head,
                                    .body = on_response_body,
                                    .end = on_response_end,
                                    .fail = on_response_fail,
                                    .throttle = on_response_throttle};

MessageSink transaction_new(Route route, MessageSink client)
{
    static const MessageOps REQUEST = {.head = on_request_head,
                                       .body = on_request_body,
                                       .end = on_request_end,
                                       .fail = on_request_fail,
                                       .throttle = on_request_throttle,
                                       .release = on_request_release};
    Transaction *transaction = NEW(Transaction);
    *transaction = (Transaction){.route = route, .client = client};
    return (MessageSink){&REQUEST, transaction};
}

Stream *transaction_take_stream(MessageSink request)
{
    return upstream_take_stream(((Transaction *)request.self)->upstream);
}
