/* The seccomp filter of the command. */
#pragma once

#include "base/macro.h"

typedef struct {
    bool allows_all_unix_sockets;
    bool has_nested_mounts; /* the session can make mount namespaces */
    bool brokers_reads;     /* opens for reading go to the file broker too */
} FilterOptions;

/* Installs it on the calling thread. Returns the descriptor on which PID 1 receives the brokered calls. */
int filter_install(FilterOptions options);
