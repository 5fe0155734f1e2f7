/* The messages between a sandbox's PID 1 and its supervisor, besides those of supervisor_protocol.h. During
 * start-up, PID 1 sends two MESSAGE_READY, with the resolver's socket and with the directory of
 * SANDBOX_FILES. The supervisor's MESSAGE_READY then starts the command. After MESSAGE_ERROR, no command is
 * running. */
#pragma once

#include "ipc/supervisor_protocol.h"

/* Where the session finds the files that its supervisor writes. */
#define SANDBOX_FILES "/dev/credguard"

enum {
    /* From PID 1. */
    /* Every process has ended: the command's wait status in `number`, any line on staged writes in `text`. */
    SANDBOX_EXITED = MESSAGE_READY + 1,
    SANDBOX_MAY_CONNECT, /* to `endpoint`; the reply goes to the descriptor, with 1 or 0 in `number` */
    SANDBOX_CONNECTED,   /* to `endpoint`; the descriptor is the proxy's end */
    SANDBOX_BLOCKED,     /* a connection to the Unix socket in `text` */
    SANDBOX_CONFIG_FILE, /* has changed: the path in `text`, format and kind in `number`, and a descriptor */
    SANDBOX_FILE_DENIED, /* 1 for a write in `number`; the rule, its source and the path as lines of `text` */
    /* From the supervisor. */
    SANDBOX_COPY,   /* the reply to that: the path, a CopyState in `number`, and a descriptor with the copy */
    SANDBOX_SIGNAL, /* send signal `number` to the command */
};
