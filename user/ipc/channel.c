#include "ipc/channel.h"

#include <sys/socket.h>
#include <sys/un.h>

int channel_open(int ends[2])
{
    return negative_errno(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends));
}

static int open_at(const char *path, bool listens)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof(address.sun_path))
        return -ENAMETOOLONG;
    memcpy(address.sun_path, path, strlen(path));
    AUTO(close) int fd = negative_errno(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
    TRY(fd);
    const struct sockaddr *any = (const struct sockaddr *)&address;
    TRY(negative_errno(listens ? bind(fd, any, sizeof(address)) : connect(fd, any, sizeof(address))));
    if (listens)
        TRY(negative_errno(listen(fd, SOMAXCONN)));
    return TAKE_FD(fd);
}

int channel_listen(const char *path)
{
    return open_at(path, true);
}

int channel_connect(const char *path)
{
    return open_at(path, false);
}

int channel_receive_sender(int channel)
{
    struct ucred sender;
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(sender))];
    } control;
    struct msghdr packet = {.msg_iov = &(struct iovec){.iov_base = &(char){}, .iov_len = 1},
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = CMSG_LEN(sizeof(sender))};
    if (recvmsg(channel, &packet, MSG_DONTWAIT) <= 0 || packet.msg_controllen < CMSG_LEN(sizeof(sender)) ||
        control.header.cmsg_type != SCM_CREDENTIALS)
        return -EPIPE;
    memcpy(&sender, CMSG_DATA(&control.header), sizeof(sender));
    return sender.pid;
}
