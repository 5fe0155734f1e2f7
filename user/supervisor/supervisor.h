/* The one process of a session that holds its secrets and runs its proxy. Each kind of session calls, in
 * order: supervisor_take_secrets(), trust_plan() if `needs_trust`, supervisor_start_proxy(), and then one
 * connection source, sandbox_listener.h or redirect_listener.h. Everything lasts until the process ends. */
#pragma once

#include "masking/masks.h"
#include "masking/trust_store.h"
#include "proxy/proxy.h"

typedef enum {
    SUPERVISOR_SANDBOX,
    SUPERVISOR_ATTACHED,
    SUPERVISOR_CONTAINER, /* its files are masked later, once it has a root directory */
} SupervisorKind;

typedef struct {
    SupervisorKind kind;
    const Policy *policy;
    char **environment;               /* nullptr for the process's own; secrets in it are overwritten */
    char **arguments;                 /* the command's, or nullptr; secrets in them are overwritten */
    const Strings *earlier_variables; /* as masks_take_variables() takes them */
    bool skips_variables;             /* mask none */
} SupervisorConfig;

/* New settings, from their first text until the proxy stops using them. */
typedef struct {
    Settings settings; /* the texts that have arrived */
    Strings paths;     /* of those texts, to which the rules below refer */
    Diagnostics diagnostics;
    int error; /* of the first text that could not be added, or 0 */
    Network network;
    Credentials credentials;
} SettingsUpdate;

typedef struct Supervisor {
    Masks masks;
    UpstreamProxies upstream_proxies;
    Strings environment, arguments; /* for the session's command */
    FileOverrides overrides;        /* for a sandbox */
    bool needs_trust;
    TrustPlan trust;

    uv_loop_t loop;
    Proxy *proxy;
    Buffer certificate; /* of the session's CA, if it has one */
    const EventSink *events;
    SettingsUpdate *pending, *applied;                       /* each can be nullptr */
    void (*on_policy_change)(struct Supervisor *supervisor); /* runs before the reply; can be nullptr */
} Supervisor;

/* After this, the store holds the process's only copy of each secret. *supervisor must be zeroed. */
int supervisor_take_secrets(Supervisor *supervisor, const SupervisorConfig *config, Diagnostics *diagnostics);
/* Makes the event loop, the proxy and the CA. No child that is forked earlier has the CA's key. */
int supervisor_start_proxy(Supervisor *supervisor, const EventSink *events, Diagnostics *diagnostics);
/* Writes the files of supervisor->trust into `directory`. */
int supervisor_write_trust(const Supervisor *supervisor, int directory, Diagnostics *diagnostics);
/* Calls `callback` with `poll`, whose data is `context`, whenever `fd` is readable. A negative `fd` is
 * returned. */
int supervisor_watch_fd(Supervisor *supervisor, uv_poll_t *poll, int fd, uv_poll_cb callback, void *context);
