#include "fuzz.h"
#include "proxy/http/grpc_filter.h"
#include "proxy/http/http1_codec.h"
#include "proxy/http/sigv4.h"
#include "proxy/http/websocket_filter.h"
#include "secrets/extractor.h"

enum {
    PLAIN,
    GZIP,
    DEFLATE,
    GRPC,
    COMPRESSED_GRPC,
    WEBSOCKET,
    FRAMINGS,
};

static void scrub(unsigned framing, Bytes input, size_t step, Buffer *out)
{
    WebSocketFilter websocket = {.scrubber.store = shared_proxy()->store};
    GrpcFilter grpc = {.coding = framing == GRPC ? CODING_NONE : CODING_GZIP,
                       .scrubber = &websocket.scrubber};
    DeflateFilter *compressed =
        framing == GZIP || framing == DEFLATE
            ? deflate_filter_new(framing == GZIP ? CODING_GZIP : CODING_DEFLATE, &websocket.scrubber)
            : NULL;
    for (const char *error = NULL; input.len > 0 && !error;) {
        Bytes piece = bytes_truncate(input, size_min(step, input.len));
        input = bytes_skip(input, piece.len);
        if (framing == PLAIN)
            scrubber_feed(&websocket.scrubber, piece, input.len == 0, buffer_sink(out));
        else if (framing == WEBSOCKET)
            error = websocket_filter_feed(&websocket, piece, buffer_sink(out));
        else
            error = compressed ? deflate_filter_feed(compressed, piece, input.len == 0, buffer_sink(out))
                               : grpc_filter_feed(&grpc, piece, input.len == 0, buffer_sink(out));
    }
    deflate_filter_free(compressed);
    grpc_filter_clear(&grpc);
    websocket_filter_clear(&websocket);
}

/* Plain text comes out without the secret, and the same however it is split. */
void fuzz_scrubber(Bytes input)
{
    unsigned framing = take_choice(&input) % FRAMINGS, step = take_choice(&input) + 1;
    AUTO(buffer_clear) Buffer split = {};
    AUTO(buffer_clear) Buffer whole = {};
    scrub(framing, input, step, &split);
    if (framing != PLAIN)
        return;
    scrub(framing, input, SIZE_MAX, &whole);
    assert(bytes_equal(buffer_bytes(&split), buffer_bytes(&whole)));
    assert(!bytes_contain(buffer_bytes(&whole), bytes_from_string(SECRET)));
}

/* The key signs, and is never sent. */
void fuzz_sigv4(Bytes input)
{
    Host host;
    Http1Parser parser;
    Signing signing = {};
    host_parse(bytes_from_string("127.0.0.1:443"), &host);
    bool is_given = bytes_contain(input, bytes_from_string(AWS_SECRET));
    http1_init(&parser, HTTP_REQUEST);
    if (http1_next(&parser, &input) == HTTP1_HEAD &&
        !sigv4_examine(&(Route){.destination = destination_get(shared_proxy(), &host), .encrypted = true},
                       &parser.head, &signing) &&
        signing.key) {
        sigv4_learn_style(&signing, &parser.head, signing.needs_body ? &input : NULL);
        sigv4_sign(&signing, &parser.head, signing.needs_body ? &input : NULL);
        assert(is_given || !bytes_contain(buffer_bytes(&parser.head.storage), bytes_from_string(AWS_SECRET)));
    }
    http1_clear(&parser);
}

/* What the session is shown of a text with JWTs is never that text. */
void fuzz_jwt(Bytes input)
{
    char name[] = "sub";
    Strings claims = {.items = (char *[]){name}, .len = take_choice(&input) % 2};
    MaskOptions options = {.jwt = true, .claims = &claims, .shortest_copy = 16};
    AUTO(store_free) SecretStore *store = store_new();
    AUTO(buffer_clear) Buffer shown = {};
    Masked masked = {};
    if (masked_make(&masked, store, &options, input, &shown) >= 0) {
        assert(!bytes_equal(buffer_bytes(&shown), input));
        masked_rotate(&masked, store, &options, bytes_skip(input, input.len / 2));
    }
    masked_clear(&masked);
}
