/* Keeps a byte range from splitting a secret. The request asks for a margin on both sides of the client's
 * range. The response is scrubbed with its length preserved, and is then trimmed to the client's range. */
#pragma once

#include "proxy/http/message.h"

#define RANGE_UNKNOWN_LENGTH UINT64_MAX

typedef struct {
    /* The request. `last` is inclusive. A suffix range has only `suffix_length`. */
    bool is_widened, is_suffix;
    bool is_upload; /* its Content-Range describes the request body */
    bool is_signed; /* the client's signature covers a range field that was changed */
    uint64_t first, last, suffix_length;

    /* The response. */
    bool is_trimmed;  /* the body must be scrubbed with its length preserved, and pass range_trim_body() */
    bool is_fragment; /* the client gets some of the representation's bytes, but not all */
    uint64_t complete_length;
    uint64_t unreceived_count, skip_count, output_count;
} ByteRange;

/* Initialises *range, and extends the request's byte range by `margin` bytes on both sides. Removes a range
 * field that is malformed or lists several ranges, so that the host sends the whole representation. */
void range_widen_request(ByteRange *range, HttpHeaders *request, size_t margin);

/* Makes a widened request ask for the whole representation. */
void range_request_all(HttpHeaders *request);

/* Rewrites a final response's head for the client's range; it becomes a 416 if that is unsatisfiable.
 * `margin` is how many bytes are needed on each side. Returns NULL, or why the response is refused. */
const char *range_narrow_response(ByteRange *range, HttpHeaders *response, size_t margin);

/* Counts `length` received body bytes. Returns false if the body disagrees with its Content-Range. */
[[nodiscard]] bool range_count_input(ByteRange *range, size_t length, bool is_last);

/* Returns the part of the next scrubbed bytes that is inside the client's range. */
Bytes range_trim_body(ByteRange *range, Bytes bytes);

/* Removes header or trailer fields with a checksum of the untrimmed body. */
void range_remove_checksums(HttpHeaders *head);
