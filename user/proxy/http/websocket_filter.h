/* Scrubs the frames that a WebSocket host sends. No message waits for the next. */
#pragma once

#include "secrets/scrubber.h"

typedef struct {
    Scrubber scrubber;
    Buffer header, payload;
    uint64_t remaining; /* of the frame; the header is whole while `in_frame` */
    uint8_t opcode;     /* of the next piece of the message */
    bool in_frame;
} WebSocketFilter;

/* Writes the scrubbed bytes to `sink`. Returns NULL, or why the rest cannot be forwarded. */
const char *websocket_filter_feed(WebSocketFilter *filter, Bytes bytes, BytesSink sink);
void websocket_filter_clear(WebSocketFilter *filter);
