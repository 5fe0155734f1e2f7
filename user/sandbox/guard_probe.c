#include "sandbox/guard_probe.h"

#include <pthread.h>
#include <sys/prctl.h>

#include "ipc/message.h"
#include "os/file.h"
#include "os/process.h"

int guard_probe_start(int channel)
{
    /* Before the fork, so that the session can never trace it. An exec makes the caller dumpable again. */
    TRY(negative_errno(prctl(PR_SET_DUMPABLE, 0)));
    pid_t child = process_spawn("credguard-probe", SPAWN_ORPHAN | SPAWN_CLOSE_FDS, &channel);
    if (child != 0)
        return child;
    setsid();
    redirect_stdio_to_null(STDERR_FILENO);
    for (;;) {
        AUTO(message_clear) ReceivedMessage request = MESSAGE_NONE;
        if (message_receive(channel, 0, &request) < 0)
            _exit(0);
        AUTO(free) char *path = fd_path(request.fd);
        int fd = negative_errno(open(path, request.body.number | O_NONBLOCK | O_CLOEXEC));
        close_auto(&fd);
        message_send(channel, (Message){.type = MESSAGE_READY, .number = fd == -EACCES ? fd : 0}, -1);
    }
}

int guard_probe_check(int channel, int fd, int access_mode)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (channel < 0)
        return 0;
    AUTO(message_clear) ReceivedMessage reply = MESSAGE_NONE;
    pthread_mutex_lock(&lock);
    int r = message_send(channel, (Message){.type = MESSAGE_READY, .number = access_mode}, fd);
    if (r >= 0)
        r = message_receive(channel, 0, &reply);
    pthread_mutex_unlock(&lock);
    return r < 0 ? -EPIPE : reply.body.number;
}
