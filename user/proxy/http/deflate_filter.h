/* Scrubs a body in gzip or deflate. A copy is inflated, and each block that holds no secret is
 * passed on as it came, so checksums hold. From the first block that does, the rest is compressed anew.
 * Brotli and zstd are handed to transcoder.c. */
#pragma once

#include "proxy/http/coding.h"
#include "secrets/scrubber.h"

typedef struct DeflateFilter DeflateFilter;

/* `scrubber` must outlive the result. The caller resets `scrubber->found` after each feed. */
DeflateFilter *deflate_filter_new(Coding coding, Scrubber *scrubber);
/* Writes the scrubbed bytes to `sink`. Returns NULL, or why the rest cannot be forwarded. */
const char *deflate_filter_feed(DeflateFilter *filter, Bytes bytes, bool last, BytesSink sink);
void deflate_filter_free(DeflateFilter *filter); /* ignores NULL */
