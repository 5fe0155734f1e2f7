#include "proxy/transport/stream.h"

#include <netinet/tcp.h>
#include <openssl/err.h>

#define READ_SIZE (64 * KIB)
#define FULL_SIZE (128 * KIB)
/* Above this total backlog, each stream transfers one record at a time, and only when it is writable. */
#define BACKLOG_HIGH_WATERMARK (4 * MIB)

struct Stream {
    uv_poll_t poll;
    Streams *streams;
    TAILQ_ENTRY(Stream) link;
    const StreamHandler *handler; /* NULL once closed */
    void *owner;
    int fd, events;
    SSL *tls;
    Buffer received;      /* handshake bytes that were read before TLS began */
    Buffer unread;        /* input that the owner has not taken */
    Buffer plain;         /* output that is not yet a TLS record */
    Buffer wire;          /* output that the socket has not taken, from `sent` on */
    size_t sent, counted; /* `counted` is its share of the backlog */
    const char *failure;
    CloseMode close_mode;
    bool changed, connecting, handshaking, paused, was_full, readable, has_room;
    bool input_ended, end_reported, finishing, finished, broken;
};

static void on_poll(uv_poll_t *poll, int status, int events);

void stream_wake(Stream *stream)
{
    if (!stream->changed)
        TAILQ_INSERT_TAIL(&stream->streams->changed, stream, link);
    stream->changed = true;
}

static bool is_congested(const Stream *stream)
{
    return stream->streams->backlog >= BACKLOG_HIGH_WATERMARK;
}

static size_t get_full_size(const Stream *stream)
{
    return is_congested(stream) ? STREAM_RECORD_SIZE / 2 : FULL_SIZE;
}

static void update_backlog(Stream *stream, size_t size)
{
    stream->streams->backlog += size - stream->counted;
    stream->counted = size;
}

static void end_input(Stream *stream, const char *failure)
{
    if (!stream->failure && failure) {
        stream->failure = failure;
        stream->end_reported = false;
    }
    stream->input_ended = true;
}

/* One system call for each wake-up: after a short read, the next would only say EAGAIN. */
static int receive_bytes(Stream *stream, char *buffer, size_t size)
{
    if (!stream->readable)
        return -EAGAIN;
    stream->readable = false;
    return negative_errno(TEMP_FAILURE_RETRY(recv(stream->fd, buffer, size, MSG_DONTWAIT)));
}

static int transport_read(BIO *bio, char *buffer, int size)
{
    Stream *stream = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    if (stream->received.len > 0) {
        size_t length = size_min(stream->received.len, (size_t)size);
        memcpy(buffer, stream->received.data, length);
        buffer_drop_front(&stream->received, length);
        return (int)length;
    }
    int length = receive_bytes(stream, buffer, (size_t)size);
    if (length > 0)
        return length;
    /* Many peers skip close_notify. HTTP's own framing tells whether a message was cut. */
    if (length != -EAGAIN)
        end_input(stream, length < 0 ? strerror(-length) : NULL);
    BIO_set_retry_read(bio);
    return -1;
}

static void queue_wire(Stream *stream, Bytes bytes)
{
    if (stream->broken)
        return;
    if (bytes.len >= STREAM_RECORD_SIZE && !stream->wire.data && !is_congested(stream))
        buffer_reserve(&stream->wire, READ_SIZE + 2 * STREAM_RECORD_SIZE);
    buffer_add(&stream->wire, bytes);
}

static int transport_write(BIO *bio, const char *data, int size)
{
    queue_wire(BIO_get_data(bio), (Bytes){data, (size_t)size});
    return size;
}

static long transport_control(BIO *, int command, long, void *)
{
    return command == BIO_CTRL_FLUSH;
}

static void check_tls(Stream *stream, int result)
{
    int error = SSL_get_error(stream->tls, result);
    if (error == SSL_ERROR_WANT_READ)
        return;
    long verdict = SSL_get_verify_result(stream->tls);
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    if (verdict != X509_V_OK)
        reason = X509_verify_cert_error_string(verdict);
    else if (!reason)
        reason = "TLS failed";
    end_input(stream, error == SSL_ERROR_ZERO_RETURN ? NULL : reason);
    ERR_clear_error();
}

static void encrypt_bytes(Stream *stream, Bytes bytes)
{
    if (bytes.len > 0 && SSL_write(stream->tls, bytes.data, (int)bytes.len) <= 0)
        ERR_clear_error(); /* the connection has failed, and reading reports that */
}

static void flush_plaintext(Stream *stream)
{
    if (stream->tls)
        encrypt_bytes(stream, buffer_bytes(&stream->plain));
    else if (stream->plain.len > 0)
        queue_wire(stream, buffer_bytes(&stream->plain));
    buffer_truncate(&stream->plain, 0);
    if (stream->plain.capacity > 2 * KIB)
        buffer_clear(&stream->plain);
}

static void deliver_input(Stream *stream, Bytes bytes)
{
    while (bytes.len > 0 && stream->handler && !stream->paused && stream->unread.len == 0)
        bytes = bytes_skip(bytes, stream->handler->data(stream->owner, stream, bytes));
    if (bytes.len > 0 && stream->handler)
        buffer_add(&stream->unread, bytes);
}

/* Older OpenSSL frees a partly read record and then uses it (CVE-2024-4741). That cannot be probed. */
static bool can_free_buffers(void)
{
    static const unsigned FIRST_SAFE_PATCH[] = {14, 6, 2, 1};
    unsigned minor = OPENSSL_version_minor();
    return OPENSSL_version_major() > 3 || minor >= COUNT(FIRST_SAFE_PATCH) ||
           OPENSSL_version_patch() >= FIRST_SAFE_PATCH[minor];
}

static void read_input(Stream *stream)
{
    static char scratch[READ_SIZE];
    if (!stream->tls || !stream->handler) {
        int length =
            receive_bytes(stream, scratch, is_congested(stream) ? STREAM_RECORD_SIZE : sizeof(scratch));
        if (length > 0)
            deliver_input(stream, (Bytes){scratch, (size_t)length});
        else if (length != -EAGAIN)
            end_input(stream, length < 0 ? strerror(-length) : NULL);
        return;
    }
    if (stream->handshaking) {
        int result = SSL_do_handshake(stream->tls);
        if (result != 1) {
            check_tls(stream, result);
            return;
        }
        stream->handshaking = false;
        if (stream->handler->ready)
            stream->handler->ready(stream->owner, stream);
    }
    SSL_set_read_ahead(stream->tls, !is_congested(stream));
    while (stream->handler &&
           (stream->readable || stream->received.len > 0 || SSL_has_pending(stream->tls))) {
        int length = SSL_read(stream->tls, scratch, sizeof(scratch));
        if (length <= 0) {
            check_tls(stream, length);
            break;
        }
        deliver_input(stream, (Bytes){scratch, (size_t)length});
    }
    /* A session ticket makes OpenSSL take a write buffer that it would not give back. */
    if (!SSL_is_server(stream->tls) && !SSL_has_pending(stream->tls) && can_free_buffers())
        SSL_free_buffers(stream->tls);
}

static void send_wire(Stream *stream)
{
    Bytes rest = bytes_skip(buffer_bytes(&stream->wire), stream->sent);
    if (rest.len == 0)
        return;
    stream->has_room = false;
    int written = negative_errno(
        TEMP_FAILURE_RETRY(send(stream->fd, rest.data, rest.len, MSG_NOSIGNAL | MSG_DONTWAIT)));
    if (written < 0 && written != -EAGAIN) {
        /* The peer may have answered before it closed, so the input goes on to its own end. */
        stream->broken = true;
        if (stream->input_ended)
            end_input(stream, strerror(-written));
    }
    stream->sent += written > 0 ? (size_t)written : 0;
    if (stream->broken || stream->sent == stream->wire.len) {
        buffer_clear(&stream->wire);
        stream->sent = 0;
    } else if (written > 0 && (stream->sent >= FULL_SIZE || is_congested(stream))) {
        AUTO(buffer_clear) Buffer before = EXCHANGE(stream->wire, (Buffer){});
        buffer_add(&stream->wire, bytes_skip(buffer_bytes(&before), EXCHANGE(stream->sent, 0)));
    }
}

static void write_output(Stream *stream)
{
    if (stream->connecting)
        return;
    if (!stream->handshaking)
        flush_plaintext(stream);
    if (stream->finishing && stream->tls && !stream->handshaking && !stream->failure &&
        !(SSL_get_shutdown(stream->tls) & SSL_SENT_SHUTDOWN) && SSL_shutdown(stream->tls) < 0)
        ERR_clear_error();
    send_wire(stream);
    if (stream->finishing && !stream->finished && stream->wire.len == 0) {
        shutdown(stream->fd, SHUT_WR);
        stream->finished = true;
    }
}

void free_handle_data(uv_handle_t *handle)
{
    free(handle->data);
}

static void destroy_stream(Stream *stream)
{
    if (stream->close_mode == CLOSE_ABORT)
        (void)setsockopt(stream->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                         sizeof(struct linger));
    update_backlog(stream, 0);
    uv_close((uv_handle_t *)&stream->poll, free_handle_data);
    close(stream->fd);
    SSL_free(stream->tls);
    buffer_clear(&stream->received);
    buffer_clear(&stream->unread);
    buffer_clear(&stream->plain);
    buffer_clear(&stream->wire);
}

/* Runs the handlers that are due. Any of them can close the stream. */
static void run_handlers(Stream *stream)
{
    if (stream->handler && !stream->paused && stream->unread.len > 0) {
        AUTO(buffer_clear) Buffer unread = EXCHANGE(stream->unread, (Buffer){});
        deliver_input(stream, buffer_bytes(&unread));
    }
    if (stream->handler && stream->was_full && stream->wire.len - stream->sent < get_full_size(stream) / 2 &&
        (stream->has_room || stream->broken || !is_congested(stream))) {
        stream->was_full = false;
        stream->handler->drained(stream->owner, stream);
    }
    if (stream->handler && stream->input_ended && !stream->end_reported && stream->unread.len == 0) {
        stream->end_reported = true;
        stream->handler->ended(stream->owner, stream, stream->failure);
    }
}

/* Returns false if the stream has been destroyed. */
static bool flush_stream(Stream *stream)
{
    if (stream->handshaking && stream->handler && !stream->input_ended)
        read_input(stream);
    if (stream->handler && stream->handler->writable)
        stream->handler->writable(stream->owner, stream);
    if (stream->handler || stream->close_mode != CLOSE_ABORT)
        write_output(stream);
    if (!stream->handler &&
        (stream->close_mode == CLOSE_ABORT || stream->connecting || stream->broken ||
         (stream->finished && (stream->close_mode == CLOSE_FLUSH || stream->input_ended)))) {
        destroy_stream(stream);
        return false;
    }

    /* A paused stream is read once more, which saves two system calls when nothing comes. */
    update_backlog(stream, stream->wire.len);
    bool awaits_room = stream->handler && stream->was_full && !stream->has_room && is_congested(stream);
    bool is_blocked = stream->handler && (stream->unread.len > 0 || (stream->paused && is_congested(stream)));
    bool reads = !stream->connecting && !stream->input_ended && !is_blocked;
    int events = (reads ? UV_READABLE : 0) |
                 (stream->connecting || stream->wire.len > 0 || awaits_room ? UV_WRITABLE : 0);
    if (events != stream->events)
        uv_poll_start(&stream->poll, events, on_poll);
    stream->events = events;
    return true;
}

static void on_prepare(uv_prepare_t *prepare)
{
    Streams *streams = prepare->data;
    for (Stream *stream; (stream = TAILQ_FIRST(&streams->changed));) {
        /* It stays on the list during the flush, so that stream_wake() does not queue it again. */
        bool had_unread = stream->unread.len > 0;
        bool alive = flush_stream(stream);
        TAILQ_REMOVE(&streams->changed, stream, link);
        stream->changed = false;
        if (!alive)
            continue;
        run_handlers(stream);
        if (had_unread && stream->unread.len == 0)
            stream_wake(stream);
    }
    VEC_EACH(entry, &streams->deferred_frees)
        entry->release(entry->object);
    streams->deferred_frees.len = 0;
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    Stream *stream = poll->data;
    if (status < 0) /* libuv has stopped watching; the next read or write names the error */
        stream->events = 0;
    stream_wake(stream);
    stream->has_room = status < 0 || events & UV_WRITABLE;
    if (stream->connecting) {
        int error = 0;
        (void)getsockopt(stream->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof(error)});
        stream->connecting = false;
        if (error)
            end_input(stream, strerror(error));
        else if (stream->handler)
            stream->handler->ready(stream->owner, stream);
    } else if ((status < 0 || events & UV_READABLE) && !stream->input_ended) {
        stream->readable = true;
        read_input(stream);
    }
}

void streams_init(Streams *streams, uv_loop_t *loop)
{
    *streams = (Streams){.loop = loop};
    TAILQ_INIT(&streams->changed);
    uv_prepare_init(loop, &streams->prepare);
    streams->prepare.data = streams;
    uv_prepare_start(&streams->prepare, on_prepare);
}

void streams_free_later(Streams *streams, void (*release)(void *object), void *object)
{
    VEC_PUSH(&streams->deferred_frees, (DeferredFree){.release = release, .object = object});
}

Stream *stream_adopt(Streams *streams, int fd, const StreamHandler *handler, void *owner)
{
    Stream *stream = NEW(Stream);
    *stream =
        (Stream){.streams = streams, .handler = handler, .owner = owner, .fd = fd, .plain.sensitive = true};
    if (uv_poll_init_socket(streams->loop, &stream->poll, fd) < 0) {
        close(fd);
        free(stream);
        return NULL;
    }
    (void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    stream->poll.data = stream;
    stream_wake(stream);
    return stream;
}

int stream_connect(Streams *streams, const Endpoint *endpoint, const StreamHandler *handler, void *owner,
                   Stream **ret)
{
    SocketAddress address;
    socklen_t size = endpoint_to_socket(endpoint, &address);
    AUTO(close)
    int fd = negative_errno(socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    TRY(fd);
    (void)setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    (void)setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){60}, sizeof(int));
    int r = negative_errno(connect(fd, &address.any, size));
    if (r < 0 && r != -EINPROGRESS)
        return r;
    Stream *stream = stream_adopt(streams, TAKE_FD(fd), handler, owner);
    if (!stream)
        return -ENOMEM;
    stream->connecting = true;
    *ret = stream;
    return 0;
}

void stream_hand_over(Stream *stream, const StreamHandler *handler, void *owner)
{
    stream->handler = handler;
    stream->owner = owner;
    stream->paused = stream->end_reported = false;
    stream_wake(stream);
}

void stream_unread(Stream *stream, Bytes bytes)
{
    AUTO(buffer_clear) Buffer later = EXCHANGE(stream->unread, (Buffer){});
    buffer_add(&stream->unread, bytes);
    buffer_add(&stream->unread, buffer_bytes(&later));
    stream_wake(stream);
}

void stream_start_tls(Stream *stream, SSL *tls, Bytes received)
{
    BIO_METHOD **transport = &stream->streams->transport;
    if (!*transport) {
        *transport = check_alloc(BIO_meth_new(BIO_TYPE_SOURCE_SINK, "stream"));
        BIO_meth_set_read(*transport, transport_read);
        BIO_meth_set_write(*transport, transport_write);
        BIO_meth_set_ctrl(*transport, transport_control);
    }
    BIO *bio = check_alloc(BIO_new(*transport));
    BIO_set_data(bio, stream);
    BIO_set_init(bio, 1);
    SSL_set_bio(tls, bio, bio);
    SSL_set_read_ahead(tls, 1);
    SSL_set_default_read_buffer_len(tls, READ_SIZE + KIB);
    SSL_set_mode(tls, SSL_MODE_RELEASE_BUFFERS);
    stream->tls = tls;
    stream->handshaking = true;
    if (received.len > 0)
        buffer_add(&stream->received, received);
    stream_wake(stream);
}

SSL *stream_tls(const Stream *stream)
{
    return stream->tls;
}

Buffer *stream_output(Stream *stream)
{
    stream_wake(stream);
    return &stream->plain;
}

void stream_write(Stream *stream, Bytes bytes)
{
    stream_wake(stream);
    if (bytes.len < 4 * KIB && stream->plain.len < STREAM_RECORD_SIZE) {
        buffer_add(&stream->plain, bytes);
        return;
    }
    flush_plaintext(stream);
    if (stream->tls)
        encrypt_bytes(stream, bytes);
    else
        queue_wire(stream, bytes);
}

bool stream_is_full(Stream *stream)
{
    stream->was_full |= stream->wire.len - stream->sent >= get_full_size(stream);
    return stream->was_full;
}

void stream_pause(Stream *stream, bool paused)
{
    stream->paused = paused;
    if (paused ? is_congested(stream) : stream->unread.len > 0 || !(stream->events & UV_READABLE))
        stream_wake(stream);
}

void stream_finish(Stream *stream)
{
    stream->finishing = true;
    stream_wake(stream);
}

void stream_close(Stream *stream, CloseMode mode)
{
    if (!stream)
        return;
    stream->handler = NULL;
    stream->close_mode = mode;
    stream_finish(stream);
}
