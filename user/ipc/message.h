/* The one message format of every control channel: a header, a text and at most one descriptor, in one packet
 * of a SOCK_SEQPACKET socket. Each channel's protocol header lists its types. Supervisors and daemons outlive
 * an upgrade, so the encoding and the numbers of their types are stored formats. */
#pragma once

#include "base/bytes.h"
#include "base/diagnostics.h"
#include "os/address.h"

constexpr size_t MESSAGE_MAX_TEXT_BYTES = 128 * KIB - 1;

/* The types that any channel can carry. */
enum {
    MESSAGE_ERROR = 0,   /* the request failed: -errno in `number`, and the cause in `text` */
    MESSAGE_WARNING = 7, /* precedes a reply */
    MESSAGE_READY = 8,
    /* From here on, a type is a letter, and is the whole header: `number` and `endpoint` are not sent. */
    MESSAGE_FIRST_SHORT_TYPE = 'A',
};

typedef struct {
    int type, number;
    Endpoint endpoint;
    const char *text; /* a sender can leave it nullptr; truncated to MESSAGE_MAX_TEXT_BYTES */
} Message;

/* A message that owns its text and its descriptor. */
typedef struct {
    Message body;
    int fd; /* -1 if none came */
} ReceivedMessage;

#define MESSAGE_NONE ((ReceivedMessage){.fd = -1})

/* `fd` is negative for no descriptor, and stays open. */
int message_send(int channel, Message message, int fd);
/* Sends `content` in a memory file, as the message's descriptor. */
int message_send_content(int channel, Message message, Bytes content);
/* Sends the warnings in `diagnostics`, and then MESSAGE_READY, or MESSAGE_ERROR if `result` is negative. */
int message_send_result(int channel, int result, const Diagnostics *diagnostics);

/* Replaces *message. `flags` are those of recvmsg(). Returns -EPIPE once the peer has closed its end. */
int message_receive(int channel, int flags, ReceivedMessage *message);
/* Waits for what message_send_result() sends, and adds the warnings and the error to `diagnostics`. `peer`
 * names the sender in an error message. If `ret_fd` is not nullptr, it receives the descriptor of
 * MESSAGE_READY. */
int message_await_result(int channel, const char *peer, Diagnostics *diagnostics, int *ret_fd);

void message_clear(ReceivedMessage *message);
#define message_clear_auto message_clear
