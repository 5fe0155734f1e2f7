/* The messages that update a running supervisor. They come from a sandbox's PID 1, or from a process of
 * root's through the supervisor's socket. A supervisor outlives an upgrade, so the numbers are a stored
 * format. */
#pragma once

#include "ipc/message.h"
#include "policy/policy.h"

enum {
    SUPERVISOR_SETTINGS_FILE = 3,    /* the path in `text`, the Scope in `number`, and a descriptor to read */
    SUPERVISOR_SETTINGS_END = 4,     /* applies the files sent so far; also the reply that confirms it */
    SUPERVISOR_SETTINGS_REFUSED = 5, /* the cause in `text`; as a reply, -errno in `number` */
    SUPERVISOR_MASKED_FILE = 6,      /* the path in `text`, and a descriptor to read, or none if it is gone */
};

/* Sends policy->texts, and then SUPERVISOR_SETTINGS_END. */
int supervisor_protocol_send_settings(int channel, const Policy *policy);
