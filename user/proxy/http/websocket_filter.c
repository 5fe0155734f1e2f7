#include "proxy/http/websocket_filter.h"

/* A frame that is longer is passed on in pieces of this size. */
#define PIECE_BYTES (256 * KIB)

/* In a frame's first two bytes. */
#define FINAL 0x80
#define EXTENSIONS 0x70
#define CONTROL 0x08
#define OPCODE 0x0f
#define MASKED 0x80
#define OPCODE_BINARY 2
#define SHORT_LENGTH 125

static size_t get_header_size(const Buffer *header)
{
    unsigned length = header->len >= 2 ? header->data[1] & 0x7f : 0;
    if (length <= SHORT_LENGTH)
        return 2;
    return length == SHORT_LENGTH + 1 ? 4 : 10;
}

static void send_frame(uint8_t first, Bytes payload, BytesSink sink)
{
    AUTO(buffer_clear) Buffer header = {};
    buffer_add_byte(&header, (char)first);
    if (payload.len <= SHORT_LENGTH) {
        buffer_add_byte(&header, (char)payload.len);
    } else {
        buffer_add_byte(&header, payload.len <= UINT16_MAX ? SHORT_LENGTH + 1 : SHORT_LENGTH + 2);
        buffer_add_number(&header, payload.len, payload.len <= UINT16_MAX ? 2 : 8);
    }
    sink_write(sink, buffer_bytes(&header));
    sink_write(sink, payload);
}

static const char *start_frame(WebSocketFilter *filter)
{
    Bytes header = buffer_bytes(&filter->header);
    uint8_t first = (uint8_t)filter->header.data[0], second = (uint8_t)filter->header.data[1];
    filter->in_frame = true;
    filter->remaining = header.len > 2 ? bytes_read_be(bytes_skip(header, 2)) : second;
    if (first & EXTENSIONS || second & MASKED || (first & CONTROL && filter->remaining > SHORT_LENGTH))
        return "it sent a WebSocket frame that cannot be checked for secrets";
    if (!(first & CONTROL) && first & OPCODE) {
        filter->opcode = first & OPCODE;
        filter->scrubber.keeps_length = filter->opcode == OPCODE_BINARY;
    }
    return NULL;
}

/* A control frame can come in the middle of a message, so it has a scrubber of its own. */
static void send_control(WebSocketFilter *filter, uint8_t first, BytesSink sink)
{
    AUTO(buffer_clear) Buffer scrubbed = {};
    Scrubber scrubber = {.store = filter->scrubber.store, .keeps_length = true};
    scrubber_feed(&scrubber, buffer_bytes(&filter->payload), true, buffer_sink(&scrubbed));
    filter->scrubber.found = scrubber.found ? scrubber.found : filter->scrubber.found;
    send_frame(first, buffer_bytes(&scrubbed), sink);
}

static void feed_payload(WebSocketFilter *filter, Bytes part, BytesSink sink)
{
    uint8_t first = (uint8_t)filter->header.data[0];
    bool final = filter->remaining == 0 && first & FINAL;
    filter->payload.sensitive = first & CONTROL;
    if (first & CONTROL)
        buffer_add(&filter->payload, part);
    else
        scrubber_feed(&filter->scrubber, part, final, buffer_sink(&filter->payload));
    if (filter->remaining > 0 && filter->payload.len < PIECE_BYTES)
        return;
    if (first & CONTROL)
        send_control(filter, first, sink);
    else
        send_frame(EXCHANGE(filter->opcode, 0) | (final ? FINAL : 0), buffer_bytes(&filter->payload), sink);
    buffer_clear(&filter->payload);
}

const char *websocket_filter_feed(WebSocketFilter *filter, Bytes bytes, BytesSink sink)
{
    while (bytes.len > 0) {
        if (!filter->in_frame) {
            if (!buffer_fill_to(&bytes, 2, &filter->header) ||
                !buffer_fill_to(&bytes, get_header_size(&filter->header), &filter->header))
                return NULL;
            const char *error = start_frame(filter);
            if (error)
                return error;
        }
        Bytes part = bytes_truncate(bytes, size_min(bytes.len, filter->remaining));
        bytes = bytes_skip(bytes, part.len);
        filter->remaining -= part.len;
        feed_payload(filter, part, sink);
        filter->in_frame = filter->remaining > 0;
        if (!filter->in_frame)
            buffer_truncate(&filter->header, 0);
    }
    return NULL;
}

void websocket_filter_clear(WebSocketFilter *filter)
{
    scrubber_clear(&filter->scrubber);
    buffer_clear(&filter->header);
    buffer_clear(&filter->payload);
}
