/* A socket, with or without TLS, on the event loop. Writes are batched and sent once per loop iteration.
 * No function here calls a handler, so handlers are never nested. */
#pragma once

#include <openssl/ssl.h>
#include <sys/queue.h>
#include <uv.h>

#include "base/bytes.h"
#include "os/address.h"

#define STREAM_RECORD_SIZE (16 * KIB) /* the most that one TLS record holds */

typedef struct Stream Stream;

typedef struct {
    void (*release)(void *object);
    void *object;
} DeferredFree;

typedef struct {
    uv_loop_t *loop;
    uv_prepare_t prepare;
    TAILQ_HEAD(, Stream) changed;
    VEC(DeferredFree) deferred_frees;
    size_t backlog; /* the total of unsent bytes in all streams */
    BIO_METHOD *transport;
} Streams;

void streams_init(Streams *streams, uv_loop_t *loop);
/* Calls release(object) once the handlers that are running have returned. */
void streams_free_later(Streams *streams, void (*release)(void *object), void *object);

typedef struct {
    void (*ready)(void *owner, Stream *stream); /* connected, or the handshake is done */
    /* Returns the consumed length, which may be short only after stream_pause() or stream_hand_over(). */
    size_t (*data)(void *owner, Stream *stream, Bytes bytes);
    void (*writable)(void *owner, Stream *stream); /* before this iteration's output is sent */
    void (*drained)(void *owner, Stream *stream);  /* no longer stream_is_full() */
    /* `failure` is NULL for an orderly end of input, after which writing still works. */
    void (*ended)(void *owner, Stream *stream, const char *failure);
} StreamHandler;

/* A uv_close() callback that frees handle->data. */
void free_handle_data(uv_handle_t *handle);

/* Takes ownership of `fd`. On failure, closes it and returns NULL. */
Stream *stream_adopt(Streams *streams, int fd, const StreamHandler *handler, void *owner);
/* Starts to connect. The result comes through `ready` or `ended`. */
[[nodiscard]] int stream_connect(Streams *streams, const Endpoint *endpoint, const StreamHandler *handler,
                                 void *owner, Stream **ret);
/* Replaces the handler, resumes a paused stream, and has an end of input reported again. */
void stream_hand_over(Stream *stream, const StreamHandler *handler, void *owner);

/* Pushes `bytes` back, to be delivered before any other input. */
void stream_unread(Stream *stream, Bytes bytes);
/* Takes ownership of `tls`. `received` is what has been read of the handshake already. */
void stream_start_tls(Stream *stream, SSL *tls, Bytes received);
SSL *stream_tls(const Stream *stream); /* NULL for a plain stream */

void stream_write(Stream *stream, Bytes bytes);
/* Returns the output buffer, so that a small write can be formatted directly into it. */
Buffer *stream_output(Stream *stream);
/* Schedules a flush in this iteration, and with it a call of `writable`. */
void stream_wake(Stream *stream);
bool stream_is_full(Stream *stream); /* if so, `drained` is called later */
void stream_pause(Stream *stream, bool paused);
/* Ends the output, after what has been written. */
void stream_finish(Stream *stream);

typedef enum {
    CLOSE_ABORT,  /* with a TCP reset, so that a truncated message does not look complete */
    CLOSE_FLUSH,  /* after what has been written */
    CLOSE_LINGER, /* and after the peer stops sending, so that it can read an early answer */
} CloseMode;

/* No handler is called after this. Does nothing if `stream` is NULL. */
void stream_close(Stream *stream, CloseMode mode);
