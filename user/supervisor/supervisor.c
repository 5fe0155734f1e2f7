#include "supervisor/supervisor.h"

#include "masking/copies.h"
#include "masking/environment.h"
#include "os/process.h"

static bool has_masked_file(const Policy *policy)
{
    VEC_EACH(rule, &policy->credentials.rules)
        if (rule->masked && rule->is_file)
            return true;
    return false;
}

static int read_upstream_proxies(Supervisor *supervisor, const SupervisorConfig *config,
                                 Diagnostics *diagnostics)
{
    AUTO(diagnostics_clear) Diagnostics ignored = {};
    /* A sandbox without an allowed host never uses them, so an invalid one is no error. */
    bool is_unused = config->kind == SUPERVISOR_SANDBOX && config->policy->network.allowed.len == 0;
    int r = upstream_proxies_read(config->environment, supervisor->masks.store,
                                  is_unused ? &ignored : diagnostics, &supervisor->upstream_proxies);
    return is_unused ? 0 : r;
}

int supervisor_take_secrets(Supervisor *supervisor, const SupervisorConfig *config, Diagnostics *diagnostics)
{
    AUTO(diagnostics_clear) Diagnostics ignored = {};
    const Network *network = &config->policy->network;
    Masks *masks = &supervisor->masks;
    *masks = (Masks){.policy = config->policy, .store = store_new(), .environment = config->environment};
    if (!config->skips_variables)
        TRY(masks_take_variables(masks, config->earlier_variables, diagnostics));
    if (config->kind == SUPERVISOR_SANDBOX)
        TRY(masks_take_files(masks, diagnostics, &supervisor->overrides));
    supervisor->needs_trust = masks_need_trust(masks);
    if (config->kind == SUPERVISOR_CONTAINER) {
        supervisor->needs_trust |= network->tls_terminate && has_masked_file(config->policy);
        masks->keeps_proxy_variables = !supervisor->needs_trust && !network_is_narrowed(network);
    }
    if (!masks->keeps_proxy_variables)
        TRY(read_upstream_proxies(supervisor, config, diagnostics));

    /* An attached session has no command here, so what would be withheld from one needs no warning. */
    TRY(environment_take(masks, config->arguments ? diagnostics : &ignored, &supervisor->environment));
    if (config->arguments)
        TRY(environment_take_arguments(masks->store, config->arguments, diagnostics, &supervisor->arguments));
    if (config->kind == SUPERVISOR_SANDBOX)
        TRY(copies_make(masks, diagnostics, &supervisor->overrides));
    return 0;
}

int supervisor_start_proxy(Supervisor *supervisor, const EventSink *events, Diagnostics *diagnostics)
{
    process_raise_file_limit();
    TRY_OR(diagnostics, uv_loop_init(&supervisor->loop), "cannot make an event loop");
    supervisor->events = events;
    const Policy *policy = supervisor->masks.policy;
    supervisor->proxy = proxy_new(
        &supervisor->loop, (ProxyPolicy){.network = &policy->network, .credentials = &policy->credentials},
        supervisor->masks.store, &supervisor->upstream_proxies, events);
    return proxy_make_authority(supervisor->proxy, diagnostics, &supervisor->certificate);
}

int supervisor_write_trust(const Supervisor *supervisor, int directory, Diagnostics *diagnostics)
{
    return trust_write(&supervisor->trust, &supervisor->masks.policy->network,
                       buffer_bytes(&supervisor->certificate), directory, diagnostics);
}

int supervisor_watch_fd(Supervisor *supervisor, uv_poll_t *poll, int fd, uv_poll_cb callback, void *context)
{
    TRY(fd);
    TRY(uv_poll_init(&supervisor->loop, poll, fd));
    poll->data = context;
    return uv_poll_start(poll, UV_READABLE, callback);
}
