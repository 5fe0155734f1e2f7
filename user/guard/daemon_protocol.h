/* The messages between an unprivileged `run` and its session worker. The daemon reads none of the user's
 * files. */
#pragma once

#include "ipc/message.h"
#include "os/state_directory.h"

#define DAEMON_SOCKET STATE_DIRECTORY "/run-1" /* the number is the protocol's version */

enum {
    /* From the client. */
    DAEMON_MESSAGE_RULES =
        'R', /* the descriptor has the output of rule_codec_write(), to replace the rules */
    DAEMON_MESSAGE_END = 'E',
    /* From the worker. */
    DAEMON_MESSAGE_GRANTED = 'G', /* the session's name; the first one has a socket for cgroup_enter() */
    DAEMON_MESSAGE_REFUSED = 'F', /* the cause */
    DAEMON_MESSAGE_EVENT = 'V',   /* a line of the event log */
};
