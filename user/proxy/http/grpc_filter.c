#include "proxy/http/grpc_filter.h"

#define PREFIX_BYTES 5
#define FLAG_COMPRESSED 1
#define MAX_COMPRESSED_BYTES (16 * MIB)

static void start_message(GrpcFilter *filter)
{
    Bytes prefix = buffer_bytes(&filter->prefix);
    filter->remaining = bytes_read_be(bytes_skip(prefix, 1));
    if (!(prefix.data[0] & FLAG_COMPRESSED)) {
        sink_write(filter->sink, prefix);
    } else if (filter->coding != CODING_GZIP && filter->coding != CODING_DEFLATE) {
        filter->error = "a message is compressed in a way that cannot be checked for secrets";
    } else if (filter->remaining > MAX_COMPRESSED_BYTES) {
        filter->error = "a compressed message is over 16 MiB";
    } else {
        filter->inner = (Scrubber){.store = filter->scrubber->store, .keeps_length = true};
        filter->deflate = deflate_filter_new(filter->coding, &filter->inner);
    }
}

static void feed_compressed(GrpcFilter *filter, Bytes part)
{
    bool last = filter->remaining == 0;
    filter->error = deflate_filter_feed(filter->deflate, part, last, buffer_sink(&filter->message));
    if (filter->inner.found)
        filter->scrubber->found = TAKE(filter->inner.found);
    if (!last || filter->error)
        return;
    buffer_truncate(&filter->prefix, 1);
    buffer_add_number(&filter->prefix, filter->message.len, PREFIX_BYTES - 1);
    sink_write(filter->sink, buffer_bytes(&filter->prefix));
    sink_write(filter->sink, buffer_bytes(&filter->message));
    grpc_filter_clear(filter);
}

static void on_scrubbed(void *context, Bytes bytes)
{
    GrpcFilter *filter = context;
    while (bytes.len > 0 && !filter->error) {
        if (filter->prefix.len < PREFIX_BYTES) {
            if (!buffer_fill_to(&bytes, PREFIX_BYTES, &filter->prefix))
                return;
            start_message(filter);
        }
        Bytes part = bytes_truncate(bytes, size_min(bytes.len, filter->remaining));
        bytes = bytes_skip(bytes, part.len);
        filter->remaining -= part.len;
        if (filter->deflate)
            feed_compressed(filter, part);
        else if (!filter->error)
            sink_write(filter->sink, part);
        if (filter->remaining == 0)
            buffer_truncate(&filter->prefix, 0);
    }
}

/* The prefixes pass the scrubber too, in case the body is not what its type says. */
const char *grpc_filter_feed(GrpcFilter *filter, Bytes bytes, bool last, BytesSink sink)
{
    Scrubber *scrubber = filter->scrubber;
    filter->sink = sink;
    scrubber->keeps_length = true;
    scrubber_feed(scrubber, bytes, last, (BytesSink){on_scrubbed, filter});
    if (scrubber_waits(scrubber) && scrubber->held.len - scrubber->output_count == filter->remaining)
        scrubber_feed(scrubber, bytes_from_string(""), true, (BytesSink){on_scrubbed, filter});
    if (last && !filter->error && filter->prefix.len > 0)
        return "its last message is cut short";
    return filter->error;
}

void grpc_filter_clear(GrpcFilter *filter)
{
    deflate_filter_free(TAKE(filter->deflate));
    scrubber_clear(&filter->inner);
    buffer_clear(&filter->prefix);
    buffer_clear(&filter->message);
}
