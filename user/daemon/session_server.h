/* Accepts session requests from unprivileged users, enforces quotas, and forks one worker per connection. */
#pragma once

#include <sys/types.h>

#include "base/alloc.h"

typedef struct {
    uid_t uid;
    pid_t worker_pid;
} SessionClient;

typedef struct {
    int listener; /* -1 while closed */
    VEC(SessionClient) clients;
} SessionServer;

/* Listens on DAEMON_SOCKET, which every user can connect to. */
int session_server_open(SessionServer *server);
/* Accepts one connection. Call it when `listener` is readable. Returns the error of accept(), or 0. */
int session_server_serve(SessionServer *server);
