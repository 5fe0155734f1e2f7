/* One streaming interface to the brotli and zstd libraries. Each `coding` is CODING_BROTLI or CODING_ZSTD. */
#pragma once

#include "proxy/http/coding.h"

/* The `free` callback for brotli, zstd and zlib. */
void codec_wipe_memory(void *context, void *memory);

typedef struct Decoder Decoder;

/* A decoder wipes its memory when it is freed. */
Decoder *decoder_new(Coding coding);
/* Writes all the output that `input` completes to `sink`. Returns false if the stream is malformed. */
[[nodiscard]] bool decoder_feed(Decoder *decoder, Bytes input, BytesSink sink);
/* Whether the input so far ends inside a stream. */
bool decoder_needs_input(const Decoder *decoder);
/* Ignores NULL. */
void decoder_free(Decoder *decoder);

typedef struct Encoder Encoder;

typedef enum {
    ENCODER_CONTINUE,
    ENCODER_FLUSH,  /* make all input so far decodable */
    ENCODER_FINISH, /* end the stream */
} EncoderOperation;

Encoder *encoder_new(Coding coding);
void encoder_feed(Encoder *encoder, Bytes input, EncoderOperation operation, BytesSink sink);
/* Ignores NULL. */
void encoder_free(Encoder *encoder);
