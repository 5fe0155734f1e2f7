#include "proxy/http/transcoder.h"

#include "proxy/http/codec.h"

/* Well over a zstd block (128 KiB), which yields no output until it is complete. */
static constexpr size_t DELAY_BYTES = MIB;

struct Transcoder {
    Coding coding;
    Scrubber *scrubber;
    Scrubber input_scrubber; /* for metadata and skippable frames, which the decoder does not output */
    Decoder *decoder;
    Encoder *encoder; /* NULL until a secret is found */
    BytesSink sink;
    Buffer delayed_input;
    bool has_passed_input;
};

Transcoder *transcoder_new(Coding coding, Scrubber *scrubber)
{
    Transcoder *transcoder = NEW(Transcoder);
    *transcoder = (Transcoder){
        .coding = coding,
        .scrubber = scrubber,
        .input_scrubber = {.store = scrubber->store, .keeps_key_ids = scrubber->keeps_key_ids},
        .decoder = decoder_new(coding),
        .delayed_input = {.sensitive = true},
    };
    return transcoder;
}

void transcoder_free(Transcoder *transcoder)
{
    if (!transcoder)
        return;
    decoder_free(transcoder->decoder);
    encoder_free(transcoder->encoder);
    scrubber_clear(&transcoder->input_scrubber);
    buffer_clear(&transcoder->delayed_input);
    free(transcoder);
}

static void on_scrubbed(void *context, Bytes plain)
{
    Transcoder *transcoder = context;
    if (transcoder->encoder)
        encoder_feed(transcoder->encoder, plain, ENCODER_CONTINUE, transcoder->sink);
}

static void scrub_plain(Transcoder *transcoder, Bytes plain, bool is_last)
{
    scrubber_feed(transcoder->scrubber, plain, is_last,
                  (BytesSink){.take = on_scrubbed, .context = transcoder});
}

static void on_decoded(void *context, Bytes plain)
{
    scrub_plain(context, plain, false);
}

static const char *process_input(Transcoder *transcoder, Bytes bytes, bool is_last)
{
    if (!decoder_feed(transcoder->decoder, bytes, (BytesSink){.take = on_decoded, .context = transcoder}))
        return "its compressed body is malformed";
    if (is_last && decoder_needs_input(transcoder->decoder))
        return "its compressed body is cut short";
    if (is_last)
        scrub_plain(transcoder, bytes_from_string(""), true);
    if (transcoder->encoder)
        encoder_feed(transcoder->encoder, bytes_from_string(""), is_last ? ENCODER_FINISH : ENCODER_FLUSH,
                     transcoder->sink);
    return NULL;
}

static const char *start_encoding(Transcoder *transcoder, bool is_last)
{
    if (transcoder->has_passed_input)
        return "its brotli or zstd body holds a secret after the first 2 MiB, where it cannot be replaced";
    AUTO(buffer_clear) Buffer input = EXCHANGE(transcoder->delayed_input, (Buffer){});
    decoder_free(transcoder->decoder);
    transcoder->decoder = decoder_new(transcoder->coding);
    transcoder->encoder = encoder_new(transcoder->coding);
    scrubber_clear(transcoder->scrubber);
    return process_input(transcoder, buffer_bytes(&input), is_last);
}

const char *transcoder_feed(Transcoder *transcoder, Bytes bytes, bool is_last, BytesSink sink)
{
    transcoder->sink = sink;
    const char *error = process_input(transcoder, bytes, is_last);
    if (error || transcoder->encoder)
        return error;

    Buffer *delayed = &transcoder->delayed_input;
    buffer_add(delayed, bytes);
    scrubber_feed(&transcoder->input_scrubber, bytes, is_last, DISCARDING_SINK);
    if (transcoder->input_scrubber.found)
        transcoder->scrubber->found = transcoder->input_scrubber.found;
    if (transcoder->scrubber->found)
        return start_encoding(transcoder, is_last);
    if (is_last || delayed->len > 2 * DELAY_BYTES) {
        size_t length = is_last ? delayed->len : delayed->len - DELAY_BYTES;
        transcoder->has_passed_input = true;
        sink_write(sink, bytes_truncate(buffer_bytes(delayed), length));
        buffer_drop_front(delayed, length);
    }
    return NULL;
}
