/* Replaces each secret in a response from an inject host with its sentinel, whatever the response's
 * protocol, framing or compression. */
#pragma once

#include "proxy/destination.h"
#include "proxy/http/grpc_filter.h"
#include "proxy/http/range.h"
#include "proxy/http/range_gate.h"

typedef struct {
    const Route *route;
    MessageSink next;
    Scrubber scrubber;
    ByteRange range;
    RangeGate *gate; /* NULL unless the request is a ranged GET */
    bool needs_gate;
    bool is_identity_request; /* signed for AWS STS or IAM */
    DeflateFilter *deflate;
    GrpcFilter grpc; /* in use when it has a scrubber */
    /* A short response whose length may change. */
    HttpHeaders held_head;
    Buffer held_body;
    uv_timer_t *flush_timer; /* flushes the scrubber when the host stalls; NULL until it is needed */
} ResponseFilter;

/* Initialises *filter, and rewrites the request so that its response can be scrubbed. Call it before
 * the request is signed. `route` must outlive *filter. */
void response_filter_prepare_request(ResponseFilter *filter, const Route *route, HttpHeaders *head);

/* Returns the sink that sends the request upstream, as upstream_new() does. `next` gets the scrubbed
 * response, or `fail` if it cannot be scrubbed, and must ignore any call after that. */
MessageSink response_filter_connect(ResponseFilter *filter, const Signing *signing, MessageSink next);
void response_filter_clear(ResponseFilter *filter);
