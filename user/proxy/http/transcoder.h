/* Scrubs a brotli or zstd body for deflate_filter.c. The input is passed on unchanged, at least 1 MiB behind
 * the decoder. Neither library can resume encoding inside a stream, so a body that holds a secret is
 * re-encoded only if nothing has been passed on yet; otherwise it fails. */
#pragma once

#include "proxy/http/coding.h"
#include "secrets/scrubber.h"

typedef struct Transcoder Transcoder;

/* `scrubber` must outlive the result. The caller resets `scrubber->found` after each transcoder_feed(). */
Transcoder *transcoder_new(Coding coding, Scrubber *scrubber);
/* Writes the scrubbed bytes to `sink`. Returns NULL, or why the rest cannot be forwarded. */
const char *transcoder_feed(Transcoder *transcoder, Bytes bytes, bool is_last, BytesSink sink);
/* Ignores NULL. */
void transcoder_free(Transcoder *transcoder);
