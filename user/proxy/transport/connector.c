#include "proxy/transport/connector.h"

#include "proxy/transport/lookup_thread.h"

#define ADDRESS_TTL_MS 30000
#define ATTEMPT_DELAY_MS 250 /* RFC 8305: an unreachable address must not delay a reachable one */
#define CONNECT_TIMEOUT_MS 60000
#define NAME_CHECK_TIMEOUT_MS 2000 /* for a name that only the outgoing proxy may be able to resolve */

struct Connector {
    uv_timer_t timer;
    LIST_ENTRY(Connector) link;
    Destination *destination;
    Destination *hop; /* what is connected to: the destination, or an outgoing proxy */
    ProxyHandshake handshake;
    ConnectCallback done;
    void *owner;
    Protocol newest;
    bool checks_name, needs_handshake, waiting, resolved;
    uint64_t deadline_ms;
    size_t tried_count;
    Stream *attempts[DESTINATION_MAX_ADDRESSES];
    char *failure;
};

static void on_timer_closed(uv_handle_t *timer)
{
    Connector *connector = timer->data;
    buffer_clear(&connector->handshake.reply);
    free(connector->failure);
    free(connector);
}

static void close_attempts(Connector *connector)
{
    ARRAY_EACH(attempt, connector->attempts)
        stream_close(TAKE(*attempt), CLOSE_FLUSH);
}

static void stop_waiting(Connector *connector)
{
    if (EXCHANGE(connector->waiting, false))
        LIST_REMOVE(connector, link);
}

void connector_cancel(Connector *connector)
{
    if (!connector)
        return;
    stop_waiting(connector);
    close_attempts(connector);
    uv_close((uv_handle_t *)&connector->timer, on_timer_closed);
}

static void report_result(Connector *connector, Stream *stream)
{
    connector_cancel(connector);
    connector->done(connector->owner, stream, connector->failure);
}

/* Takes ownership of `failure`. */
static void set_failure(Connector *connector, char *failure)
{
    free(connector->failure);
    connector->failure = failure;
}

static void remove_attempt(Connector *connector, const Stream *stream)
{
    ARRAY_EACH(attempt, connector->attempts)
        if (*attempt == stream)
            *attempt = NULL;
}

/* Starts the next stage: the upstream proxy's handshake, then that of TLS, then the callback. */
static void on_ready(void *owner, Stream *stream)
{
    Connector *connector = owner;
    remove_attempt(connector, stream);
    if (!connector->needs_handshake && (connector->newest == PROTOCOL_NONE || stream_tls(stream))) {
        report_result(connector, stream);
        return;
    }
    close_attempts(connector);
    connector->tried_count = DESTINATION_MAX_ADDRESSES;
    connector->attempts[0] = stream;
    if (connector->needs_handshake)
        proxy_handshake_start(&connector->handshake, stream_output(stream));
    else
        stream_start_tls(
            stream,
            tls_connect(connector->destination->tls, &connector->destination->host, connector->newest),
            bytes_from_string(""));
}

static size_t on_data(void *owner, Stream *stream, Bytes bytes)
{
    Connector *connector = owner;
    char *failure = NULL;
    int r = 0;
    size_t used = 0;
    while (connector->needs_handshake && r == 0 && used < bytes.len)
        r = proxy_handshake_take(&connector->handshake, bytes.data[used++], stream_output(stream), &failure);
    if (r > 0) {
        connector->needs_handshake = false;
        on_ready(connector, stream);
    } else if (r < 0 || !connector->needs_handshake) {
        set_failure(connector, failure
                                   ? failure
                                   : xstrdup("the TLS handshake failed: received data before ClientHello"));
        report_result(connector, NULL);
    }
    return used;
}

static void run_next_step(Connector *connector);

static const char *get_connect_error(const Connector *connector)
{
    return connector->hop == connector->destination ? "cannot connect"
                                                    : "cannot connect to the outgoing proxy";
}

static void on_ended(void *owner, Stream *stream, const char *failure)
{
    Connector *connector = owner;
    SSL *tls = stream_tls(stream);
    const char *stage = get_connect_error(connector);
    if (tls)
        stage = SSL_get_verify_result(tls) == X509_V_OK ? "the TLS handshake failed"
                                                        : "its certificate was refused";
    set_failure(connector, xasprintf("%s: %s", stage, failure ? failure : "it closed the connection"));
    remove_attempt(connector, stream);
    stream_close(stream, CLOSE_FLUSH);
    run_next_step(connector);
}

static const StreamHandler HANDLER = {.ready = on_ready, .data = on_data, .ended = on_ended};

static bool check_address(Connector *connector, const Address *address)
{
    const Destination *destination = connector->destination;
    NetworkVerdict verdict = network_check_address(destination->policy->network, &destination->host, address,
                                                   address_is_own(address));
    char text[INET6_ADDRSTRLEN];
    address_format(address, text);
    if (!verdict.allowed && !connector->failure)
        set_failure(connector,
                    xasprintf("it resolves to %s, %s", text,
                              verdict.rule ? "which is in network.deniedDomains"
                                           : "a local address that is not in network.allowedDomains"));
    return verdict.allowed;
}

static bool try_address(Connector *connector, const Address *address, Stream **ret)
{
    if (connector->hop == connector->destination && !check_address(connector, address))
        return false;
    Endpoint endpoint = {.address = *address, .port = connector->hop->host.port};
    int r = stream_connect(connector->hop->streams, &endpoint, &HANDLER, connector, ret);
    if (r < 0)
        set_failure(connector, xasprintf("%s: %s", get_connect_error(connector), strerror(-r)));
    return r >= 0;
}

static void on_timer(uv_timer_t *timer)
{
    run_next_step(timer->data);
}

/* Alternates the two families, starting with the one that the system prefers. */
static void store_addresses(Destination *destination, const struct addrinfo *list)
{
    const struct addrinfo *next[2] = {list, list};
    destination->address_count = 0;
    for (size_t i = 0; (next[0] || next[1]) && destination->address_count < DESTINATION_MAX_ADDRESSES;
         i ^= 1) {
        while (next[i] && (next[i]->ai_family == list->ai_family) == i)
            next[i] = next[i]->ai_next;
        Endpoint endpoint;
        if (next[i] && endpoint_from_socket(next[i]->ai_addr, next[i]->ai_addrlen, &endpoint))
            destination->addresses[destination->address_count++] = endpoint.address;
        next[i] = next[i] ? next[i]->ai_next : NULL;
    }
}

typedef struct {
    Destination *destination;
    int status; /* of getaddrinfo() */
    struct addrinfo *addresses;
} Lookup;

/* Runs on a worker thread. A destination is never freed, and its name never changes. */
static void run_lookup(void *context)
{
    Lookup *lookup = context;
    lookup->status = getaddrinfo(lookup->destination->host.name, NULL,
                                 &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &lookup->addresses);
}

static void on_resolved(void *context)
{
    AUTO(free) Lookup *lookup = context;
    Destination *destination = lookup->destination;
    int status = lookup->status;
    store_addresses(destination, lookup->addresses);
    destination->resolving = false;
    destination->addresses_expire = status == 0 ? uv_now(destination->streams->loop) + ADDRESS_TTL_MS : 0;
    uv_freeaddrinfo(lookup->addresses);
    for (Connector *connector; (connector = LIST_FIRST(&destination->waiting));) {
        stop_waiting(connector);
        if (status < 0 && !connector->checks_name)
            set_failure(connector,
                        xasprintf("cannot resolve %s: %s",
                                  connector->hop == connector->destination ? "it" : "the outgoing proxy",
                                  gai_strerror(status)));
        uv_timer_start(&connector->timer, on_timer, 0, 0);
    }
}

/* Starts a look-up unless the addresses are cached or it has made one. Returns true if it has to wait. */
static bool start_lookup(Connector *connector, Destination *destination, uint64_t timeout_ms)
{
    uv_loop_t *loop = connector->timer.loop;
    if (EXCHANGE(connector->resolved, true) || uv_now(loop) < destination->addresses_expire)
        return false;
    connector->waiting = true;
    LIST_INSERT_HEAD(&destination->waiting, connector, link);
    uv_timer_start(&connector->timer, on_timer, timeout_ms, 0);
    if (!EXCHANGE(destination->resolving, true)) {
        Lookup *lookup = NEW(Lookup);
        *lookup = (Lookup){.destination = destination, .status = EAI_AGAIN};
        if (lookup_thread_submit(loop, run_lookup, on_resolved, lookup) < 0)
            on_resolved(lookup);
    }
    return true;
}

/* Checks the destination's addresses, which an upstream proxy would connect to regardless of the policy.
 * Returns true if the connector has to wait for them, or has failed. */
static bool check_name(Connector *connector)
{
    Destination *destination = connector->destination;
    uint64_t now = uv_now(connector->timer.loop);
    if (now >= destination->unresolvable_until && start_lookup(connector, destination, NAME_CHECK_TIMEOUT_MS))
        return true;
    stop_waiting(connector);
    if (destination->address_count == 0 && now >= destination->unresolvable_until)
        destination->unresolvable_until = now + ADDRESS_TTL_MS;
    connector->checks_name = connector->resolved = false;
    for (size_t i = 0; i < destination->address_count; i++) {
        if (!check_address(connector, &destination->addresses[i])) {
            report_result(connector, NULL);
            return true;
        }
    }
    return false;
}

static void run_next_step(Connector *connector)
{
    const Destination *hop = connector->hop;
    if (!hop || uv_now(connector->timer.loop) >= connector->deadline_ms) {
        set_failure(connector,
                    xstrdup(hop ? "it did not answer in 60 seconds" : "too many hosts have been dialled"));
        report_result(connector, NULL);
        return;
    }
    if ((connector->checks_name && check_name(connector)) ||
        start_lookup(connector, connector->hop, CONNECT_TIMEOUT_MS))
        return;
    for (bool started = false; !started && connector->tried_count < hop->address_count;
         connector->tried_count++)
        started = try_address(connector, &hop->addresses[connector->tried_count],
                              &connector->attempts[connector->tried_count]);
    ARRAY_EACH(attempt, connector->attempts) {
        if (*attempt) {
            uv_timer_start(&connector->timer, on_timer, ATTEMPT_DELAY_MS, 0);
            return;
        }
    }
    if (!connector->failure)
        set_failure(connector, xstrdup("cannot resolve it"));
    report_result(connector, NULL);
}

Connector *connector_start(Destination *destination, Traffic traffic, Protocol newest, ConnectCallback done,
                           void *owner)
{
    uv_loop_t *loop = destination->streams->loop;
    const UpstreamProxy *upstream_proxy = destination_get_upstream_proxy(destination, traffic);
    Connector *connector = NEW(Connector);
    *connector = (Connector){
        .destination = destination, .hop = destination, .done = done, .owner = owner, .newest = newest};
    if (upstream_proxy) {
        connector->hop = destination_get(destination->proxy, &upstream_proxy->host);
        connector->handshake =
            (ProxyHandshake){.upstream_proxy = *upstream_proxy, .host = &destination->host};
        connector->checks_name = true;
        connector->needs_handshake = traffic != TRAFFIC_HTTP || !upstream_proxy_forwards(upstream_proxy);
    }
    connector->deadline_ms = uv_now(loop) + CONNECT_TIMEOUT_MS;
    uv_timer_init(loop, &connector->timer);
    connector->timer.data = connector;
    uv_timer_start(&connector->timer, on_timer, 0, 0);
    return connector;
}
