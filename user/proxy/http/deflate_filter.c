#include "proxy/http/deflate_filter.h"

#define ZLIB_CONST
#include <zlib.h>

#include "proxy/http/codec.h"
#include "proxy/http/transcoder.h"

#define MAX_PENDING_BYTES MIB
#define CHUNK_SIZE (32 * KIB)

/* Of z_stream.data_type. */
#define SPARE_BITS 7
#define IN_LAST_BLOCK 64
#define BETWEEN_BLOCKS 128

typedef enum {
    WRAPPER_UNKNOWN,
    WRAPPER_NONE, /* what some servers call deflate */
    WRAPPER_ZLIB,
    WRAPPER_GZIP,
} Wrapper;

struct DeflateFilter {
    Coding coding;
    Transcoder *transcoder; /* for brotli and zstd, which use no other member */
    Wrapper wrapper;
    Scrubber *scrubber;
    BytesSink sink;
    z_stream inflater;
    bool unfinished;

    /* The inflater's state at the end of the last forwarded block, and the input since. A block can end in
     * the middle of a byte, which is then the first of `pending`. */
    z_stream checkpoint;
    Buffer pending;

    z_stream deflater;
    uLong checksum, length; /* of the uncompressed output */
};

static void *allocate(void *, unsigned count, unsigned size)
{
    return check_alloc(reallocarray(NULL, count, size));
}

DeflateFilter *deflate_filter_new(Coding coding, Scrubber *scrubber)
{
    DeflateFilter *filter = NEW(DeflateFilter);
    *filter = (DeflateFilter){.coding = coding, .scrubber = scrubber, .pending.sensitive = true};
    filter->inflater = (z_stream){.zalloc = allocate, .zfree = codec_wipe_memory};
    if (coding == CODING_BROTLI || coding == CODING_ZSTD)
        filter->transcoder = transcoder_new(coding, scrubber);
    return filter;
}

void deflate_filter_free(DeflateFilter *filter)
{
    if (!filter)
        return;
    inflateEnd(&filter->inflater);
    inflateEnd(&filter->checkpoint);
    deflateEnd(&filter->deflater);
    transcoder_free(filter->transcoder);
    buffer_clear(&filter->pending);
    free(filter);
}

static void start_inflating(DeflateFilter *filter, uint8_t first)
{
    static const int BITS[] = {
        [WRAPPER_NONE] = -MAX_WBITS, [WRAPPER_ZLIB] = MAX_WBITS, [WRAPPER_GZIP] = MAX_WBITS + 16};
    filter->wrapper = (first & 15) == Z_DEFLATED ? WRAPPER_ZLIB : WRAPPER_NONE;
    if (filter->coding == CODING_GZIP || first == 0x1f)
        filter->wrapper = WRAPPER_GZIP;
    if (inflateInit2(&filter->inflater, BITS[filter->wrapper]) != Z_OK)
        out_of_memory();
    if (filter->wrapper == WRAPPER_NONE)
        inflateCopy(&filter->checkpoint, &filter->inflater);
}

static void deflate_bytes(DeflateFilter *filter, Bytes plain, int flush)
{
    z_stream *deflater = &filter->deflater;
    unsigned char output[CHUNK_SIZE];
    deflater->next_in = (const unsigned char *)plain.data;
    deflater->avail_in = (unsigned)plain.len;
    do {
        deflater->next_out = output;
        deflater->avail_out = sizeof(output);
        deflate(deflater, flush);
        sink_write(filter->sink, (Bytes){(const char *)output, sizeof(output) - deflater->avail_out});
    } while (deflater->avail_out == 0);
}

static void on_scrubbed(void *context, Bytes plain)
{
    DeflateFilter *filter = context;
    if (!filter->deflater.state)
        return;
    filter->checksum = (filter->wrapper == WRAPPER_GZIP ? crc32_z : adler32_z)(
        filter->checksum, (const unsigned char *)plain.data, plain.len);
    filter->length += plain.len;
    deflate_bytes(filter, plain, Z_NO_FLUSH);
}

/* Forwards the pending input. If `keeps_byte`, its last byte is only partly read, and stays. */
static const char *forward_pending(DeflateFilter *filter, bool keeps_byte)
{
    Bytes clean = bytes_truncate(buffer_bytes(&filter->pending), filter->pending.len - keeps_byte);
    inflateEnd(&filter->checkpoint);
    if (scrubber_matches(filter->scrubber, clean))
        return "its gzip header holds a secret";
    sink_write(filter->sink, clean);
    buffer_drop_front(&filter->pending, clean.len);
    return NULL;
}

static const char *inflate_bytes(DeflateFilter *filter, Bytes input);

/* Rewinds to the checkpoint, and recompresses the stream from there on. */
static const char *start_deflating(DeflateFilter *filter)
{
    if (!filter->checkpoint.state)
        return "its compressed body is malformed";
    AUTO(buffer_clear) Buffer replayed = EXCHANGE(filter->pending, (Buffer){});
    int spare = filter->checkpoint.data_type & SPARE_BITS;
    if (deflateInit2(&filter->deflater, Z_BEST_SPEED, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY) != Z_OK)
        out_of_memory();
    if (spare > 0)
        deflatePrime(&filter->deflater, 8 - spare, (uint8_t)replayed.data[0] & 0xff >> spare);
    filter->checksum = filter->checkpoint.adler;
    filter->length = filter->checkpoint.total_out;
    inflateEnd(&filter->inflater);
    inflateCopy(&filter->inflater, &filter->checkpoint);
    inflateEnd(&filter->checkpoint);
    scrubber_clear(filter->scrubber);
    return inflate_bytes(filter, bytes_skip(buffer_bytes(&replayed), spare > 0));
}

/* Forwards, keeps or recompresses the pending input, after inflate() has returned `status`. */
static const char *process_pending(DeflateFilter *filter, int status)
{
    int position = filter->inflater.data_type;
    if (filter->scrubber->found || filter->pending.len > MAX_PENDING_BYTES)
        return start_deflating(filter);
    if (filter->scrubber->held.len > 0)
        return NULL;
    if (status == Z_STREAM_END)
        return forward_pending(filter, false);
    if ((position & (BETWEEN_BLOCKS | IN_LAST_BLOCK)) != BETWEEN_BLOCKS)
        return NULL;
    const char *error = forward_pending(filter, position & SPARE_BITS);
    inflateCopy(&filter->checkpoint, &filter->inflater);
    return error;
}

static const char *inflate_bytes(DeflateFilter *filter, Bytes input)
{
    static char plain[CHUNK_SIZE];
    z_stream *inflater = &filter->inflater;
    for (;;) {
        inflater->next_in = (const unsigned char *)input.data;
        inflater->avail_in = (unsigned)input.len;
        inflater->next_out = (unsigned char *)plain;
        inflater->avail_out = sizeof(plain);
        int status = inflate(inflater, Z_BLOCK);
        Bytes used = bytes_truncate(input, input.len - inflater->avail_in);
        Bytes inflated = {plain, sizeof(plain) - inflater->avail_out};
        input = bytes_skip(input, used.len);
        if (status == Z_BUF_ERROR) /* it needs more input */
            return NULL;
        if (status != Z_OK && status != Z_STREAM_END)
            return "its compressed body is malformed";

        filter->unfinished = status != Z_STREAM_END;
        if (status == Z_STREAM_END)
            inflateReset(inflater); /* gzip can have several members */
        scrubber_feed(filter->scrubber, inflated, false, (BytesSink){on_scrubbed, filter});
        if (filter->scrubber->found)
            explicit_bzero(plain, inflated.len);
        if (filter->deflater.state)
            continue;
        buffer_add(&filter->pending, used);
        const char *error = process_pending(filter, status);
        if (error)
            return error;
    }
}

static const char *finish_stream(DeflateFilter *filter)
{
    if (filter->unfinished)
        return "its compressed body is cut short";
    const BytesSink scrubbed = {on_scrubbed, filter};
    scrubber_feed(filter->scrubber, bytes_from_string(""), true, scrubbed);
    const char *error = filter->deflater.state ? NULL : process_pending(filter, Z_STREAM_END);
    if (error || !filter->deflater.state)
        return error;

    scrubber_feed(filter->scrubber, bytes_from_string(""), true, scrubbed);
    deflate_bytes(filter, bytes_from_string(""), Z_FINISH);
    AUTO(buffer_clear) Buffer trailer = {};
    if (filter->wrapper == WRAPPER_ZLIB)
        buffer_add_number(&trailer, filter->checksum, 4);
    if (filter->wrapper == WRAPPER_GZIP) {
        buffer_add_number(&trailer, __builtin_bswap32((uint32_t)filter->checksum), 4);
        buffer_add_number(&trailer, __builtin_bswap32((uint32_t)filter->length), 4);
    }
    sink_write(filter->sink, buffer_bytes(&trailer));
    return NULL;
}

const char *deflate_filter_feed(DeflateFilter *filter, Bytes bytes, bool last, BytesSink sink)
{
    if (filter->transcoder)
        return transcoder_feed(filter->transcoder, bytes, last, sink);
    filter->sink = sink;
    if (bytes.len > 0 && filter->wrapper == WRAPPER_UNKNOWN)
        start_inflating(filter, (uint8_t)bytes.data[0]);
    const char *error = bytes.len > 0 ? inflate_bytes(filter, bytes) : NULL;
    if (error)
        return error;
    if (last)
        return finish_stream(filter);
    if (filter->deflater.state)
        deflate_bytes(filter, bytes_from_string(""), Z_SYNC_FLUSH);
    return NULL;
}
