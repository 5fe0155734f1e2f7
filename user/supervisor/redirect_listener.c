#include "supervisor/redirect_listener.h"

#include <malloc.h>
#include <netdb.h>
#include <resolv.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/log.h"
#include "ipc/channel.h"
#include "os/account.h"
#include "os/namespace.h"
#include "os/process.h"
#include "proxy/dns/resolver.h"
#include "supervisor/confine.h"
#include "supervisor/control.h"
#include "supervisor/state_paths.h"

#define HOSTS_POLL_INTERVAL_MS 1000

/* Tells the socket programs which connections to redirect. */
static void update_redirect_config(const RedirectListener *listener)
{
    volatile struct redirect_config *config = redirect_config(listener->redirect);
    AUTO(vec_free) Addresses redirect_addresses = {};
    proxy_list_redirect_addresses(listener->supervisor.proxy, &redirect_addresses);
    bool closed = proxy_wants_all_traffic(listener->supervisor.proxy) ||
                  redirect_addresses.len > REDIRECT_MAX_ADDRESSES;
    config->mode = REDIRECT_ALL; /* while the addresses change */
    for (size_t i = 0; !closed && i < redirect_addresses.len; i++)
        for (size_t word = 0; word < COUNT(redirect_addresses.items[i].s6_addr32); word++)
            config->redirect_addresses[i][word] = redirect_addresses.items[i].s6_addr32[word];
    config->redirect_address_count = closed ? 0 : (uint32_t)redirect_addresses.len;
    if (!closed)
        config->mode = proxy_wants_all_tcp(listener->supervisor.proxy) ? REDIRECT_TCP : REDIRECT_LISTED;
}

static void on_policy_change(Supervisor *supervisor)
{
    update_redirect_config((RedirectListener *)supervisor);
}

static void on_hosts_change(uv_fs_poll_t *poll, int, const uv_stat_t *, const uv_stat_t *)
{
    update_redirect_config(poll->data);
}

static int get_poll_fd(const uv_poll_t *poll)
{
    int fd = -1;
    uv_fileno((const uv_handle_t *)poll, &fd);
    return fd;
}

static void on_accept(uv_poll_t *poll, int, int)
{
    const RedirectListener *listener = poll->data;
    SocketAddress address;
    socklen_t size = sizeof(address);
    Endpoint source, destination;
    AUTO(close) int fd = accept4(get_poll_fd(poll), &address.any, &size, SOCK_CLOEXEC);
    if (fd >= 0 && endpoint_from_socket(&address.any, size, &source) &&
        redirect_take(listener->redirect, &source, &destination))
        proxy_accept(listener->supervisor.proxy, TAKE_FD(fd), &destination);
}

/* Only root can connect to this socket. */
static void on_control(uv_poll_t *poll, int, int)
{
    RedirectListener *listener = poll->data;
    AUTO(close) int channel = accept4(get_poll_fd(poll), nullptr, nullptr, SOCK_CLOEXEC);
    AUTO(message_clear) ReceivedMessage message = MESSAGE_NONE;
    while (message.body.type != SUPERVISOR_SETTINGS_END && message_receive(channel, 0, &message) >= 0)
        supervisor_handle_message(&listener->supervisor, &message, channel);
    settings_update_free(TAKE(listener->supervisor.pending));
}

static int open_listener(RedirectListener *listener, bool tcp, bool v6)
{
    struct redirect_config *config = redirect_config(listener->redirect);
    SocketAddress address;
    socklen_t size = endpoint_to_socket(
        &(Endpoint){.address = v6 ? in6addr_loopback : address_from_v4(INADDR_LOOPBACK)}, &address);
    AUTO(close)
    int fd =
        negative_errno(socket(address.any.sa_family, (tcp ? SOCK_STREAM : SOCK_DGRAM) | SOCK_CLOEXEC, 0));
    TRY(fd);
    TRY(negative_errno(bind(fd, &address.any, size)));
    TRY(negative_errno(getsockname(fd, &address.any, &size)));
    TRY(negative_errno(getsockopt(fd, SOL_SOCKET, SO_NETNS_COOKIE, &config->network_namespace,
                                  &(socklen_t){sizeof(uint64_t)})));
    config->listen_ports[tcp][v6] = address.v4.sin_port;
    if (!tcp)
        return proxy_serve_names(listener->supervisor.proxy, TAKE_FD(fd));
    TRY(negative_errno(listen(fd, SOMAXCONN)));
    return supervisor_watch_fd(&listener->supervisor, &listener->tcp_polls[v6], TAKE_FD(fd), on_accept,
                               listener);
}

static int open_listeners(RedirectListener *listener, Diagnostics *diagnostics)
{
    struct redirect_config *config = redirect_config(listener->redirect);
    config->cgroup = listener->top_cgroup_id;
    config->serves = listener->serves;
    config->synthetic_network = htonl(SYNTHETIC_NETWORK);
    config->synthetic_netmask = htonl(SYNTHETIC_NETMASK);
    for (int tcp = 0; tcp < 2; tcp++) {
        TRY_OR(diagnostics, open_listener(listener, tcp, false), "cannot listen on the session's loopback");
        (void)open_listener(listener, tcp, true); /* not every machine has IPv6 */
    }
    update_redirect_config(listener);
    return 0;
}

int redirect_listener_prepare(RedirectListener *listener, Diagnostics *diagnostics)
{
    AUTO(free) char *own_cgroup = supervisor_cgroup_path(listener->cgroup, listener->name);
    TRY(redirect_load(diagnostics, &listener->redirect));
    TRY_OR(diagnostics, negative_errno(mkdir(own_cgroup, 0755)), "cannot make the cgroup %s", own_cgroup);
    (void)mkdir(SUPERVISORS_DIRECTORY, 0700);
    return 0;
}

int redirect_listener_detach(RedirectListener *listener, int *channel, Diagnostics *diagnostics)
{
    process_configure(OWN_CGROUP_PREFIX "proxy", SPAWN_CLOSE_FDS | SPAWN_DETACH, channel);
    TRY_OR(diagnostics, event_fifo_writer_open(&listener->events, listener->origin),
           "cannot open the event FIFO");
    listener->supervisor.on_policy_change = on_policy_change;
    return supervisor_start_proxy(&listener->supervisor, &listener->events.sink, diagnostics);
}

int redirect_listener_open(RedirectListener *listener, Diagnostics *diagnostics)
{
    AUTO(free) char *own_cgroup = supervisor_cgroup_path(listener->cgroup, listener->name);
    TRY_OR(diagnostics, namespace_join_cgroup_network(listener->cgroup),
           "cannot enter the session's network");
    /* Listen before entering the new cgroup, where a pod's policy denies the state directory. */
    AUTO(free) char *path = supervisor_socket_path(listener->name);
    TRY_OR(diagnostics,
           supervisor_watch_fd(&listener->supervisor, &listener->control_poll, channel_listen(path),
                               on_control, listener),
           "cannot listen on %s", path);
    TRY_OR(diagnostics, cgroup_join(&(Cgroup){.path = own_cgroup}), "cannot enter %s", own_cgroup);
    TRY(open_listeners(listener, diagnostics));

    Account account;
    TRY(set_effective_user(listener->user, diagnostics, &account));
    TRY_OR(diagnostics, drop_privileges(account), "cannot give up root");
    TRY_OR(diagnostics, negative_errno(prctl(PR_SET_DUMPABLE, 0)), "cannot protect the proxy's memory");
    TRY_OR(diagnostics, negative_errno(chdir("/")), "cannot enter /");
    TRY(confine_supervisor(diagnostics));
    uv_fs_poll_init(&listener->supervisor.loop, &listener->hosts_poll);
    listener->hosts_poll.data = listener;
    return uv_fs_poll_start(&listener->hosts_poll, on_hosts_change, _PATH_HOSTS, HOSTS_POLL_INTERVAL_MS);
}

void redirect_listener_run(RedirectListener *listener, int channel, const Diagnostics *diagnostics)
{
    if (message_send_result(channel, 0, diagnostics) >= 0) {
        close(channel);
        log_debug("supervisor %s is serving %s", listener->name, listener->cgroup);
        malloc_trim(0);
        uv_run(&listener->supervisor.loop, UV_RUN_DEFAULT);
    }
    _exit(EXIT_FAILURE);
}
