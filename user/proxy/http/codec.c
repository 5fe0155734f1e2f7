#include "proxy/http/codec.h"

#include <brotli/decode.h>
#include <brotli/encode.h>
#define ZSTD_STATIC_LINKING_ONLY /* for a custom allocator; the shared library exports it too */
#include <zstd.h>

static constexpr size_t OUTPUT_SIZE = 32 * KIB;
static constexpr int FAST_LEVEL = 2;

/* In both structs, exactly one of the library states is set. */
struct Decoder {
    BrotliDecoderState *brotli;
    ZSTD_DCtx *zstd;
    bool needs_input;
    char output[OUTPUT_SIZE];
};

struct Encoder {
    BrotliEncoderState *brotli;
    ZSTD_CCtx *zstd;
    char output[OUTPUT_SIZE];
};

static void *allocate_memory(void *, size_t size)
{
    return check_alloc(malloc(size));
}

void codec_wipe_memory(void *, void *memory)
{
    free_wiped(memory);
}

Decoder *decoder_new(Coding coding)
{
    Decoder *decoder = NEW(Decoder);
    if (coding == CODING_BROTLI)
        decoder->brotli = check_alloc(BrotliDecoderCreateInstance(allocate_memory, codec_wipe_memory, NULL));
    else
        decoder->zstd = check_alloc(ZSTD_createDCtx_advanced(
            (ZSTD_customMem){.customAlloc = allocate_memory, .customFree = codec_wipe_memory}));
    return decoder;
}

static bool decode_brotli(Decoder *decoder, Bytes input, BytesSink sink)
{
    const uint8_t *next_input = (const uint8_t *)input.data;
    BrotliDecoderResult result;
    do {
        uint8_t *next_output = (uint8_t *)decoder->output;
        size_t available = OUTPUT_SIZE;
        result = BrotliDecoderDecompressStream(decoder->brotli, &input.len, &next_input, &available,
                                               &next_output, NULL);
        sink_write(sink, (Bytes){.data = decoder->output, .len = OUTPUT_SIZE - available});
    } while (
        result == BROTLI_DECODER_RESULT_NEEDS_MORE_OUTPUT ||
        (result == BROTLI_DECODER_RESULT_NEEDS_MORE_INPUT && BrotliDecoderHasMoreOutput(decoder->brotli)));
    decoder->needs_input = result != BROTLI_DECODER_RESULT_SUCCESS;
    /* Input that is left follows the end of the stream. */
    return result != BROTLI_DECODER_RESULT_ERROR && input.len == 0;
}

static bool decode_zstd(Decoder *decoder, Bytes input, BytesSink sink)
{
    ZSTD_inBuffer source = {.src = input.data, .size = input.len};
    ZSTD_outBuffer output = {.dst = decoder->output, .size = OUTPUT_SIZE};
    do {
        output.pos = 0;
        size_t result = ZSTD_decompressStream(decoder->zstd, &output, &source);
        if (ZSTD_isError(result))
            return false;
        decoder->needs_input = result != 0;
        sink_write(sink, (Bytes){.data = decoder->output, .len = output.pos});
    } while (source.pos < source.size || (output.pos == output.size && decoder->needs_input));
    return true;
}

bool decoder_feed(Decoder *decoder, Bytes input, BytesSink sink)
{
    if (input.len == 0)
        return true;
    return decoder->brotli ? decode_brotli(decoder, input, sink) : decode_zstd(decoder, input, sink);
}

bool decoder_needs_input(const Decoder *decoder)
{
    return decoder->needs_input;
}

void decoder_free(Decoder *decoder)
{
    if (!decoder)
        return;
    BrotliDecoderDestroyInstance(decoder->brotli);
    ZSTD_freeDCtx(decoder->zstd);
    free_wiped(decoder);
}

Encoder *encoder_new(Coding coding)
{
    Encoder *encoder = NEW(Encoder);
    if (coding == CODING_BROTLI) {
        encoder->brotli = check_alloc(BrotliEncoderCreateInstance(NULL, NULL, NULL));
        BrotliEncoderSetParameter(encoder->brotli, BROTLI_PARAM_QUALITY, FAST_LEVEL);
    } else {
        encoder->zstd = check_alloc(ZSTD_createCCtx());
        ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_compressionLevel, FAST_LEVEL);
    }
    return encoder;
}

static void encode_brotli(Encoder *encoder, Bytes input, EncoderOperation operation, BytesSink sink)
{
    static const BrotliEncoderOperation OPERATIONS[] = {[ENCODER_CONTINUE] = BROTLI_OPERATION_PROCESS,
                                                        [ENCODER_FLUSH] = BROTLI_OPERATION_FLUSH,
                                                        [ENCODER_FINISH] = BROTLI_OPERATION_FINISH};
    const uint8_t *next_input = (const uint8_t *)input.data;
    do {
        uint8_t *next_output = (uint8_t *)encoder->output;
        size_t available = OUTPUT_SIZE;
        if (!BrotliEncoderCompressStream(encoder->brotli, OPERATIONS[operation], &input.len, &next_input,
                                         &available, &next_output, NULL))
            out_of_memory();
        sink_write(sink, (Bytes){.data = encoder->output, .len = OUTPUT_SIZE - available});
    } while (input.len > 0 || BrotliEncoderHasMoreOutput(encoder->brotli));
}

static void encode_zstd(Encoder *encoder, Bytes input, EncoderOperation operation, BytesSink sink)
{
    static const ZSTD_EndDirective DIRECTIVES[] = {
        [ENCODER_CONTINUE] = ZSTD_e_continue, [ENCODER_FLUSH] = ZSTD_e_flush, [ENCODER_FINISH] = ZSTD_e_end};
    ZSTD_inBuffer source = {.src = input.data, .size = input.len};
    size_t unflushed_count;
    do {
        ZSTD_outBuffer output = {.dst = encoder->output, .size = OUTPUT_SIZE};
        unflushed_count = ZSTD_compressStream2(encoder->zstd, &output, &source, DIRECTIVES[operation]);
        if (ZSTD_isError(unflushed_count))
            out_of_memory();
        sink_write(sink, (Bytes){.data = encoder->output, .len = output.pos});
    } while (source.pos < source.size || (operation != ENCODER_CONTINUE && unflushed_count > 0));
}

void encoder_feed(Encoder *encoder, Bytes input, EncoderOperation operation, BytesSink sink)
{
    if (encoder->brotli)
        encode_brotli(encoder, input, operation, sink);
    else
        encode_zstd(encoder, input, operation, sink);
}

void encoder_free(Encoder *encoder)
{
    if (!encoder)
        return;
    BrotliEncoderDestroyInstance(encoder->brotli);
    ZSTD_freeCCtx(encoder->zstd);
    free(encoder);
}
