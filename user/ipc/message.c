#include "ipc/message.h"

#include <sys/mman.h>

#include "os/file.h"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a packet's first byte must be its type");
static constexpr size_t FULL_HEADER_BYTES = offsetof(Message, endpoint) + sizeof(Endpoint);

typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
} Control;

static size_t get_header_size(int type)
{
    return type >= MESSAGE_FIRST_SHORT_TYPE ? 1 : FULL_HEADER_BYTES;
}

int message_send(int channel, Message message, int fd)
{
    struct iovec parts[] = {
        {.iov_base = &message, .iov_len = get_header_size(message.type)},
        {.iov_base = (char *)message.text,
         .iov_len = message.text ? strnlen(message.text, MESSAGE_MAX_TEXT_BYTES) : 0},
    };
    struct msghdr packet = {.msg_iov = parts, .msg_iovlen = COUNT(parts)};
    Control control = {.space = {}};
    if (fd >= 0) {
        control.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof(fd)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
        packet.msg_control = &control;
        packet.msg_controllen = sizeof(control);
    }
    TRY(negative_errno(TEMP_FAILURE_RETRY(sendmsg(channel, &packet, MSG_NOSIGNAL))));
    return 0;
}

int message_send_content(int channel, Message message, Bytes content)
{
    AUTO(close) int fd = negative_errno(memfd_create("content", MFD_CLOEXEC));
    TRY(fd);
    TRY(fd_write_all(fd, content));
    TRY(negative_errno(lseek(fd, 0, SEEK_SET)));
    return message_send(channel, message, fd);
}

int message_send_result(int channel, int result, const Diagnostics *diagnostics)
{
    VEC_EACH(warning, &diagnostics->warnings)
        TRY(message_send(channel, (Message){.type = MESSAGE_WARNING, .text = *warning}, -1));
    if (result >= 0)
        return message_send(channel, (Message){.type = MESSAGE_READY}, -1);
    const char *cause = diagnostics->error ? diagnostics->error : strerror(-result);
    return message_send(channel, (Message){.type = MESSAGE_ERROR, .number = result, .text = cause}, -1);
}

int message_receive(int channel, int flags, ReceivedMessage *message)
{
    char bytes[FULL_HEADER_BYTES + MESSAGE_MAX_TEXT_BYTES];
    Control control;
    struct msghdr packet = {
        .msg_iov = &(struct iovec){.iov_base = bytes, .iov_len = sizeof(bytes)},
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = CMSG_LEN(sizeof(int)),
    };
    message_clear(message);
    int size;
    /* A peer that closes with unread messages causes one ECONNRESET. Its own last messages follow that. */
    do
        size = negative_errno(recvmsg(channel, &packet, flags | MSG_CMSG_CLOEXEC));
    while (size == -EINTR || size == -ECONNRESET);
    TRY(size);
    if (packet.msg_controllen >= CMSG_LEN(sizeof(int)) && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(&message->fd, CMSG_DATA(&control.header), sizeof(int));
    if (size == 0)
        return -EPIPE;

    size_t header_size = size_min(get_header_size((uint8_t)bytes[0]), (size_t)size);
    memcpy(&message->body, bytes, header_size);
    message->body.text = bytes_copy((Bytes){bytes + header_size, (size_t)size - header_size});
    return 0;
}

int message_await_result(int channel, const char *peer, Diagnostics *diagnostics, int *ret_fd)
{
    AUTO(message_clear) ReceivedMessage reply = MESSAGE_NONE;
    for (;;) {
        TRY_OR(diagnostics, message_receive(channel, 0, &reply), "%s did not start", peer);
        if (reply.body.type != MESSAGE_WARNING)
            break;
        diagnostics_add_warning(diagnostics, "%s", reply.body.text);
    }
    if (reply.body.type != MESSAGE_READY)
        return diagnostics_set_error(diagnostics, reply.body.number < 0 ? reply.body.number : -EIO, "%s",
                                     reply.body.text);
    if (ret_fd)
        *ret_fd = TAKE_FD(reply.fd);
    return 0;
}

void message_clear(ReceivedMessage *message)
{
    free((char *)message->body.text);
    close_auto(&message->fd);
    *message = MESSAGE_NONE;
}
