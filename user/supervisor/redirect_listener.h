/* The connection source of an attached session or a container: the BPF socket programs redirect connections
 * to a detached supervisor. Root calls these functions, in order. */
#pragma once

#include "events/fifo.h"
#include "loader/redirect.h"
#include "supervisor/supervisor.h"

typedef struct {
    Supervisor supervisor; /* first, so that its address is the listener's */
    /* The caller sets these. */
    const char *name;       /* of its cgroup, socket and pins */
    const char *cgroup;     /* the directory of the cgroup that it serves */
    const char *user;       /* to run as, for set_effective_user() */
    uint64_t top_cgroup_id; /* servers on loopback below this cgroup are the session's own */
    bool serves;            /* as in redirect_config */
    Event origin;           /* the session and any pod, for its events */

    Redirect *redirect;
    EventFifoWriter events;
    uv_poll_t tcp_polls[2], control_poll;
    uv_fs_poll_t hosts_poll;
} RedirectListener;

/* Loads the socket programs, and makes the supervisor's cgroup. */
int redirect_listener_prepare(RedirectListener *listener, Diagnostics *diagnostics);
/* Detaches the calling process, closes every descriptor but *channel, and starts the proxy. */
int redirect_listener_detach(RedirectListener *listener, int *channel, Diagnostics *diagnostics);
/* Enters the session's network namespace, starts to listen, drops root, and confines the process. */
int redirect_listener_open(RedirectListener *listener, Diagnostics *diagnostics);
/* Reports success on `channel`, closes it, and serves the session. */
[[noreturn]] void redirect_listener_run(RedirectListener *listener, int channel,
                                        const Diagnostics *diagnostics);
