/* /etc/hosts, through which an attached session finds addresses without asking its resolver. */
#pragma once

#include <time.h>

#include "policy/domain.h"

typedef struct {
    Address address;
    const char *name;
} HostsEntry;

typedef struct {
    VEC(HostsEntry) entries;
    Buffer text;
    struct timespec change_time;
} Hosts;

/* Reads the file again if its ctime has changed, which invalidates the earlier entries. */
void hosts_refresh(Hosts *hosts);
