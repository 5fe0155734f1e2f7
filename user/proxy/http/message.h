/* An HTTP message, independent of its wire format, and the interface between the stages that process it. */
#pragma once

#include "base/bytes.h"

#define HEAD_MAX_BYTES (128 * KIB)

typedef struct {
    uint32_t offset, len;
} Span;

typedef struct {
    Span name, value;
    bool secret; /* keep it out of header compression, whose sizes would leak it */
} Field;

typedef enum {
    BODY_NONE,
    BODY_SIZED, /* by its Content-Length field */
    BODY_STREAMED,
} BodyKind;

/* A request head, a response head or trailers, without the fields that describe a connection. */
typedef struct {
    Buffer storage;
    Span method, target, reason;
    unsigned status; /* 0 in a request */
    VEC(Field) fields;
    BodyKind body;
    uint64_t length; /* for BODY_SIZED */
    bool websocket;  /* asks for the upgrade, or grants it */
} HttpHeaders;

static inline Bytes head_text(const HttpHeaders *head, Span span)
{
    return (Bytes){buffer_bytes(&head->storage).data + span.offset, span.len};
}

/* Copies `text`, which must not point into *head, to its storage. Invalidates earlier head_text() results. */
Span head_store(HttpHeaders *head, Bytes text);
/* Field names are compared without regard to case. Returns the first match, or NULL. */
Field *head_find(const HttpHeaders *head, const char *name);
/* Returns the first match's value, which is empty when the field is absent. */
Bytes head_value(const HttpHeaders *head, const char *name);
void head_add(HttpHeaders *head, Bytes name, Bytes value);
void head_set(HttpHeaders *head, const char *name, const char *value);
void head_remove(HttpHeaders *head, const char *name);
void head_set_length(HttpHeaders *head, uint64_t length);
void head_set_streamed(HttpHeaders *head);
bool head_method_is(const HttpHeaders *head, const char *method);
#define STATUS_DIGITS 3
Bytes head_status_text(const HttpHeaders *head, char digits[STATUS_DIGITS]);
void head_copy(const HttpHeaders *head, HttpHeaders *into);
/* Empties the head and keeps its memory. */
void head_reset(HttpHeaders *head);
void head_clear(HttpHeaders *head);
#define head_clear_auto head_clear

/* The callbacks that receive one message. Any number of 1xx heads can come before a response's own. */
typedef struct {
    void (*head)(void *self, HttpHeaders *head);
    void (*body)(void *self, Bytes bytes);
    void (*end)(void *self, HttpHeaders *trailers);
    /* The message is incomplete, and nothing more will come. */
    void (*fail)(void *self, const char *cause);
    /* Backpressure: stop or resume sending the message that goes in the opposite direction. */
    void (*throttle)(void *self, bool stop);
    /* For a request: ends the exchange, finished or not. Nothing is called after it, either way. */
    void (*release)(void *self);
} MessageOps;

typedef struct {
    const MessageOps *ops;
    void *self;
} MessageSink;

/* Calls release() and zeroes *request. Does nothing if request->ops is NULL. */
void message_release(MessageSink *request);

#define CONNECTION_LOST "the connection was lost: "
#define CLOSED_EARLY "it closed before its response ended"

/* Causes after which a request may be retried. They are compared by address. */
extern const char FAILED_REFUSED_STREAM[]; /* the host refused the stream without processing it */
extern const char FAILED_STALE[]; /* a connection that had been used before ended without an answer */
extern const char FAILED_HTTP1_REQUIRED[];

/* Whether `cause` guarantees that the host did not process the request. */
static inline bool failure_is_unprocessed(const char *cause)
{
    return cause == FAILED_REFUSED_STREAM || cause == FAILED_HTTP1_REQUIRED;
}
