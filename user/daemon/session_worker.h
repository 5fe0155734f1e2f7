/* A child of the daemon that stays root for one user's `run`: it creates the cgroup, binds the rules,
 * moves the command into the cgroup, and relays the session's events. It outlives the daemon. */
#pragma once

#include <sys/socket.h>

[[noreturn]] void session_worker_main(int channel, struct ucred peer);
