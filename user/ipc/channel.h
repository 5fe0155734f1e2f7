/* The SOCK_SEQPACKET sockets that carry the messages of message.h. Each function returns -errno on failure.
 */
#pragma once

#include "base/macro.h"

/* Creates a connected pair. */
int channel_open(int ends[2]);
/* Each returns a descriptor for the socket file at `path`. */
int channel_listen(const char *path);
int channel_connect(const char *path);
/* Discards one waiting message of a socket with SO_PASSCRED, and returns the ID of the process that sent it.
 */
int channel_receive_sender(int channel);
