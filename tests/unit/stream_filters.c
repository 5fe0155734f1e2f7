/* Scrubbing inside compression, gRPC's messages and WebSocket's frames, however the bytes are split. */
#include <criterion/criterion.h>
#define ZLIB_CONST
#include <zlib.h>

#include "proxy/http/grpc_filter.h"
#include "proxy/http/websocket_filter.h"

#define TOKEN "ghp_Made0Up1For2Tests3Only4aBcDeFgHiJkLm"
#define SENTINEL "ghp_0123456789abcdefghij0123456789abcdef"
#define LITERAL(text) ((Bytes){text, sizeof(text) - 1})

static SecretStore *store;
static unsigned seed;

static void start(void)
{
    Secret *secret;
    store = store_new();
    cr_assert_eq(store_mask(store, bytes_from_string(TOKEN), SENTINEL, NULL, &secret), 0);
}

static void end(void)
{
    store_free(store);
}

TestSuite(stream_filters, .init = start, .fini = end);

static size_t random_below(size_t limit)
{
    return (size_t)rand_r(&seed) % size_max(limit, 1);
}

static Bytes next_piece(Bytes *rest, size_t limit)
{
    Bytes piece = bytes_truncate(*rest, size_min(rest->len, 1 + random_below(limit)));
    *rest = bytes_skip(*rest, piece.len);
    return piece;
}

/* With blocks that end anywhere, also in the middle of a byte. */
static void compress_text(Bytes text, int bits, Buffer *out)
{
    static const int FLUSHES[] = {Z_NO_FLUSH, Z_BLOCK, Z_SYNC_FLUSH, Z_PARTIAL_FLUSH};
    z_stream stream = {};
    deflateInit2(&stream, (int)random_below(10), Z_DEFLATED, bits, 8, Z_DEFAULT_STRATEGY);
    do {
        Bytes piece = next_piece(&text, random_below(2) ? 30 : 5000);
        size_t room = 2 * text.len + 2 * piece.len + 128 * KIB;
        stream.next_in = (const unsigned char *)piece.data;
        stream.avail_in = (unsigned)piece.len;
        stream.next_out = (unsigned char *)buffer_reserve(out, room);
        stream.avail_out = (unsigned)room;
        deflate(&stream, text.len > 0 ? FLUSHES[random_below(COUNT(FLUSHES))] : Z_FINISH);
        buffer_commit(out, room - stream.avail_out);
    } while (text.len > 0);
    deflateEnd(&stream);
}

static void decompress_text(Bytes deflated, int bits, Buffer *out)
{
    while (deflated.len > 0) {
        z_stream stream = {(const unsigned char *)deflated.data, (unsigned)deflated.len, 0,
                           (unsigned char *)buffer_reserve(out, MIB), MIB};
        inflateInit2(&stream, bits);
        cr_assert_eq(inflate(&stream, Z_FINISH), Z_STREAM_END);
        buffer_commit(out, stream.total_out);
        deflated = bytes_skip(deflated, stream.total_in);
        inflateEnd(&stream);
    }
}

static const char *scrub_compressed(Coding coding, Bytes deflated, Buffer *out)
{
    Scrubber scrubber = {.store = store};
    DeflateFilter *compressed = deflate_filter_new(coding, &scrubber);
    const char *error = NULL;
    for (size_t limit = random_below(2) ? 3 : 3000; deflated.len > 0 && !error; scrubber.found = NULL)
        error = deflate_filter_feed(compressed, next_piece(&deflated, limit), false, buffer_sink(out));
    error = error ? error : deflate_filter_feed(compressed, deflated, true, buffer_sink(out));
    deflate_filter_free(compressed);
    scrubber_clear(&scrubber);
    return error;
}

Test(stream_filters, a_compressed_body_is_unchanged_or_else_holds_the_sentinel)
{
    static const int WRAPPERS[] = {MAX_WBITS + 16, MAX_WBITS, -MAX_WBITS};
    static const char *const WORDS[] = {"g", "ghp_", "ghp_Made0 ", "some text ", "\n", TOKEN};
    for (unsigned round = 0; round < 600; round++) {
        AUTO(buffer_clear) Buffer text = {};
        AUTO(buffer_clear) Buffer wanted = {};
        AUTO(buffer_clear) Buffer deflated = {};
        AUTO(buffer_clear) Buffer out = {};
        AUTO(buffer_clear) Buffer seen = {};
        seed = round;
        for (size_t left = 1 + random_below(1500); left > 0; left--)
            buffer_add_text(&text, WORDS[random_below(random_below(100) ? COUNT(WORDS) - 1 : COUNT(WORDS))]);
        int bits = WRAPPERS[round % COUNT(WRAPPERS)];
        size_t first_member = bits > MAX_WBITS && random_below(2) ? 1 + random_below(text.len) : text.len;
        compress_text(bytes_truncate(buffer_bytes(&text), first_member), bits, &deflated);
        if (first_member < text.len)
            compress_text(bytes_skip(buffer_bytes(&text), first_member), bits, &deflated);

        cr_assert_null(
            scrub_compressed(bits > MAX_WBITS ? CODING_GZIP : CODING_DEFLATE, buffer_bytes(&deflated), &out),
            "%u", round);
        decompress_text(buffer_bytes(&out), bits, &seen);
        if (store_scrub(store, buffer_bytes(&text), &wanted))
            cr_assert(bytes_equal(buffer_bytes(&seen), buffer_bytes(&wanted)), "%u", round);
        else
            cr_assert(bytes_equal(buffer_bytes(&out), buffer_bytes(&deflated)), "%u", round);
    }
}

Test(stream_filters, a_compressed_body_that_cannot_be_read_is_not_passed_on)
{
    const Bytes bodies[] = {LITERAL("plain " TOKEN),
                            LITERAL("\x1f\x8b\x08\x08....\0\3" TOKEN "\0\3\0\0\0\0\0\0\0\0\0"),
                            LITERAL("\x1f\x8b\x08\0....\0\3\1\x28\0\xd7\xffghp_Made0Up")};
    ARRAY_EACH(body, bodies) {
        AUTO(buffer_clear) Buffer out = {};
        cr_assert_not_null(scrub_compressed(CODING_GZIP, *body, &out));
        cr_assert_not(bytes_contain(buffer_bytes(&out), bytes_from_string("Made0")));
    }
}

Test(stream_filters, a_message_never_waits_for_the_next)
{
    const Bytes input = LITERAL("\0\0\0\0\x28" TOKEN "\0\0\0\0\0"
                                "\0\0\0\0\6ghp_Ma");
    const Bytes wanted = LITERAL("\0\0\0\0\x28" SENTINEL "\0\0\0\0\0"
                                 "\0\0\0\0\6ghp_Ma");
    for (seed = 0; seed < 100; seed++) {
        unsigned round = seed;
        GrpcFilter grpc = {CODING_NONE, &(Scrubber){.store = store}};
        AUTO(buffer_clear) Buffer out = {};
        for (Bytes rest = input; rest.len > 0;)
            cr_assert_null(grpc_filter_feed(&grpc, next_piece(&rest, 1 + round), false, buffer_sink(&out)));
        cr_assert(bytes_equal(buffer_bytes(&out), wanted));
        grpc_filter_clear(&grpc);
        seed = round;
    }
}

Test(stream_filters, a_secret_is_found_across_fragments_and_a_ping_between_them)
{
    const Bytes input = LITERAL("\1\7ghp_Mad"
                                "\x89\x28" TOKEN "\x80\x21"
                                "e0Up1For2Tests3Only4aBcDeFgHiJkLm"
                                "\x81\6ghp_Ma");
    const Bytes wanted = LITERAL("\1\4ghp_"
                                 "\x89\x28" SENTINEL "\x80\x24"
                                 "0123456789abcdefghij0123456789abcdef"
                                 "\x81\6ghp_Ma");
    for (size_t limit = 1; limit < input.len; limit++) {
        WebSocketFilter websocket = {.scrubber.store = store};
        AUTO(buffer_clear) Buffer out = {};
        for (Bytes rest = input; rest.len > 0;)
            cr_assert_null(websocket_filter_feed(&websocket, next_piece(&rest, limit), buffer_sink(&out)));
        cr_assert(bytes_equal(buffer_bytes(&out), wanted));
        cr_assert_not_null(websocket_filter_feed(&websocket, LITERAL("\xc1\1x"), buffer_sink(&out)),
                           "a compressed frame");
        websocket_filter_clear(&websocket);
    }
}
