#include "daemon/session_server.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "bpf/include/layout.h"
#include "daemon/session_worker.h"
#include "guard/daemon_protocol.h"
#include "ipc/channel.h"
#include "os/process.h"

static constexpr size_t MAX_SESSIONS_PER_USER = 64;
static constexpr size_t MAX_TOTAL_SESSIONS = 1024; /* a quarter of the kernel's slots */

int session_server_open(SessionServer *server)
{
    unlink(DAEMON_SOCKET);
    TRY(server->listener = channel_listen(DAEMON_SOCKET));
    TRY(negative_errno(fcntl(server->listener, F_SETFL, O_NONBLOCK)));
    return negative_errno(chmod(DAEMON_SOCKET, 0666));
}

/* Reaps the workers that have ended, and returns how many of the others serve `uid`. */
static size_t count_sessions(SessionServer *server, uid_t uid)
{
    size_t running_count = 0, user_count = 0;
    VEC_EACH(client, &server->clients) {
        if (waitpid(client->worker_pid, NULL, WNOHANG) != 0)
            continue;
        user_count += client->uid == uid;
        server->clients.items[running_count++] = *client;
    }
    server->clients.len = running_count;
    return user_count;
}

int session_server_serve(SessionServer *server)
{
    AUTO(close) int channel = negative_errno(accept4(server->listener, nullptr, nullptr, SOCK_CLOEXEC));
    TRY(channel);
    struct ucred peer;
    if (getsockopt(channel, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) < 0)
        return 0;
    if (count_sessions(server, peer.uid) >= MAX_SESSIONS_PER_USER ||
        server->clients.len >= MAX_TOTAL_SESSIONS) {
        const char *cause = "the daemon guards 64 sessions for each user, and 1,024 in all";
        message_send(channel, (Message){.type = DAEMON_MESSAGE_REFUSED, .text = cause}, -1);
        return 0;
    }
    pid_t worker_pid = process_spawn(OWN_CGROUP_PREFIX "lend", SPAWN_CLOSE_FDS | SPAWN_DETACH, &channel);
    if (worker_pid == 0)
        session_worker_main(channel, peer);
    if (worker_pid > 0)
        VEC_PUSH(&server->clients, (SessionClient){.uid = peer.uid, .worker_pid = worker_pid});
    return 0;
}
