#include "session/event_relay.h"

#include <poll.h>
#include <sys/socket.h>

int event_relay_start(RunGuard *guard, EventRelay *ret)
{
    pid_t pid = process_spawn(nullptr, SPAWN_CHANNEL, &ret->channel);
    if (pid != 0) {
        run_guard_release(guard);
        return pid < 0 ? pid : 0;
    }
    redirect_stdio_to_null(STDOUT_FILENO);
    run_guard_relay(guard, ret->channel);
    run_guard_finish(guard);
    close(STDERR_FILENO);
    shutdown(ret->channel, SHUT_RDWR); /* now, since closing inotify makes exit slow */
    _exit(EXIT_SUCCESS);
}

void event_relay_finish(const EventRelay *relay)
{
    shutdown(relay->channel, SHUT_WR);
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = relay->channel, .events = POLLIN}, 1, -1));
}
