/* Scrubs the length-prefixed messages of gRPC, gRPC-Web and Connect. Each can be compressed on its own, and
 * none may wait for the next. */
#pragma once

#include "proxy/http/deflate_filter.h"

/* The caller sets `coding` and `scrubber`, and zeroes the rest. */
typedef struct {
    Coding coding;
    Scrubber *scrubber; /* for the whole stream */
    BytesSink sink;
    const char *error;

    Buffer prefix;
    size_t remaining; /* of the message */
    Scrubber inner;
    DeflateFilter *deflate;
    Buffer message;
} GrpcFilter;

/* Writes the scrubbed bytes to `sink`. Returns NULL, or why the rest cannot be forwarded. */
const char *grpc_filter_feed(GrpcFilter *filter, Bytes bytes, bool last, BytesSink sink);
void grpc_filter_clear(GrpcFilter *filter);
