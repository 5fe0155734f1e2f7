#include "fuzz.h"
#include "proxy/http/codec.h"
#include "proxy/http/deflate_filter.h"
#include "proxy/http/range.h"

static constexpr size_t MARGIN = 40;

/* The input is a Range line and a Content-Range line. The output must keep its margins. */
void fuzz_range(Bytes input)
{
    AUTO(head_clear) HttpHeaders request = {};
    AUTO(head_clear) HttpHeaders response = {.status = 206, .body = BODY_STREAMED};
    request.method = head_store(&request, bytes_from_string("GET"));
    head_add(&request, bytes_from_string("Range"), bytes_split_next(&input, '\n'));
    head_add(&response, bytes_from_string("Content-Range"), input);
    ByteRange range;
    range_widen_request(&range, &request, MARGIN);
    if (range_narrow_response(&range, &response, MARGIN) || !range.is_fragment)
        return;

    uint64_t first = strtoull(head_value(&response, "Content-Range").data + strlen("bytes "), NULL, 10);
    assert(range.output_count > 0 && range.output_count == response.length);
    assert(range.skip_count + range.output_count <= range.unreceived_count);
    assert(range.is_suffix || (first == range.first && first + range.output_count - 1 <= range.last));
    assert(range.skip_count >= MARGIN || range.skip_count == first);
    assert(range.unreceived_count - range.skip_count - range.output_count >= MARGIN ||
           first - range.skip_count + range.unreceived_count == range.complete_length);
}

/* Returns whether the whole body passed. */
static bool scrub_encoded(Coding coding, Bytes body, size_t step, Buffer *output)
{
    Scrubber scrubber = {.store = shared_proxy()->store};
    DeflateFilter *compressed = deflate_filter_new(coding, &scrubber);
    const char *error = NULL;
    for (; body.len > 0 && !error; scrubber.found = NULL) {
        Bytes piece = bytes_truncate(body, size_min(step, body.len));
        body = bytes_skip(body, piece.len);
        error = deflate_filter_feed(compressed, piece, body.len == 0, buffer_sink(output));
    }
    deflate_filter_free(compressed);
    scrubber_clear(&scrubber);
    return !error;
}

/* The input, encoded as brotli or zstd, must decode after scrubbing to what the plain scrubber gives. */
void fuzz_codec(Bytes input)
{
    Coding coding = take_choice(&input) % 2 ? CODING_BROTLI : CODING_ZSTD;
    size_t step = take_choice(&input) + 1;
    AUTO(buffer_clear) Buffer encoded = {};
    AUTO(buffer_clear) Buffer scrubbed = {};
    AUTO(buffer_clear) Buffer decoded = {};
    AUTO(buffer_clear) Buffer expected = {};
    Encoder *encoder = encoder_new(coding);
    encoder_feed(encoder, input, ENCODER_FINISH, buffer_sink(&encoded));
    encoder_free(encoder);
    assert(scrub_encoded(coding, buffer_bytes(&encoded), step, &scrubbed));

    Decoder *decoder = decoder_new(coding);
    assert(decoder_feed(decoder, buffer_bytes(&scrubbed), buffer_sink(&decoded)));
    assert(!decoder_needs_input(decoder));
    decoder_free(decoder);
    scrubber_feed(&(Scrubber){.store = shared_proxy()->store}, input, true, buffer_sink(&expected));
    assert(bytes_equal(buffer_bytes(&decoded), buffer_bytes(&expected)));
}
