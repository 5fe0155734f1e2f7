#include "supervisor/client.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/path.h"
#include "ipc/channel.h"
#include "ipc/supervisor_protocol.h"
#include "loader/pins.h"
#include "os/file.h"
#include "os/process.h"
#include "supervisor/spawn.h"

#define REPLY_TIMEOUT_SECONDS 10
#define NAME_PREFIX "proxy-%" PRIu64 "-"

bool supervisor_is_needed(const Policy *policy, bool masks)
{
    VEC_EACH(rule, &policy->credentials.rules)
        if (masks && rule->masked && !rule->is_file && getenv(rule->name))
            return true;
    return network_is_narrowed(&policy->network);
}

static int spawn_and_attach(const Cgroup *cgroup, RedirectListener *listener, const Policy *policy,
                            bool masks, Diagnostics *diagnostics)
{
    TRY(redirect_listener_prepare(listener, diagnostics));
    AUTO(close) int channel = -1;
    pid_t child = process_spawn(nullptr, SPAWN_CHANNEL | SPAWN_ORPHAN, &channel);
    if (child == 0)
        supervisor_spawn_main(listener, policy, masks, channel);
    TRY_OR(diagnostics, child, "cannot start a process");
    TRY(message_await_result(channel, "the proxy", diagnostics, nullptr));
    return redirect_attach(listener->redirect, cgroup, listener->name, diagnostics);
}

int supervisor_start(const Cgroup *cgroup, const SupervisedSession *session, const Policy *policy, bool masks,
                     Diagnostics *diagnostics, char **ret_name)
{
    AUTO(free) char *name = xasprintf(NAME_PREFIX "%08x", cgroup->id, arc4random());
    RedirectListener listener = {.name = name,
                                 .cgroup = cgroup->path,
                                 .user = session->user,
                                 .top_cgroup_id = cgroup->id,
                                 .origin.session = session->name};
    int r = spawn_and_attach(cgroup, &listener, policy, masks, diagnostics);
    redirect_free(listener.redirect);
    if (r < 0)
        supervisor_stop(cgroup->path, name);
    else
        *ret_name = TAKE(name);
    return r;
}

int supervisor_connect(const char *name)
{
    AUTO(free) char *path = supervisor_socket_path(name);
    return channel_connect(path);
}

static int exchange_settings(const char *name, const Policy *policy, ReceivedMessage *reply)
{
    const struct timeval timeout = {.tv_sec = REPLY_TIMEOUT_SECONDS};
    AUTO(close) int channel = supervisor_connect(name);
    if (channel == -ENOENT || channel == -ECONNREFUSED)
        return -ESRCH;
    TRY(channel);
    TRY(negative_errno(setsockopt(channel, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout))));
    TRY(negative_errno(setsockopt(channel, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout))));
    TRY(supervisor_protocol_send_settings(channel, policy));
    int r = message_receive(channel, 0, reply);
    if (r != -EPIPE)
        return r;
    /* A supervisor of an older build closes the connection instead of replying. So does one that dies. */
    reply->body.type = SUPERVISOR_SETTINGS_END;
    AUTO(close) int probe = supervisor_connect(name);
    return probe == -ENOENT || probe == -ECONNREFUSED ? -ESRCH : 0;
}

int supervisor_send_settings(const char *name, const Policy *policy, Diagnostics *diagnostics)
{
    AUTO(message_clear) ReceivedMessage reply = MESSAGE_NONE;
    int r = exchange_settings(name, policy, &reply);
    if (r == -ESRCH)
        return r;
    if (r == -EAGAIN)
        return diagnostics_set_error(diagnostics, -ETIMEDOUT,
                                     "the proxy did not confirm the new settings within %d seconds",
                                     REPLY_TIMEOUT_SECONDS);
    if (r < 0)
        return diagnostics_set_error(diagnostics, -EIO, "cannot send the new settings to the proxy: %s",
                                     strerror(-r));
    if (reply.body.type != SUPERVISOR_SETTINGS_END)
        return diagnostics_set_error(
            diagnostics, reply.body.number < 0 && reply.body.number != -ESRCH ? reply.body.number : -EINVAL,
            "the proxy rejected the new settings: %s", reply.body.text);
    return 0;
}

void supervisor_stop(const char *cgroup, const char *name)
{
    if (!name)
        return;
    AUTO(free) char *own_cgroup = supervisor_cgroup_path(cgroup, name);
    AUTO(free) char *socket = supervisor_socket_path(name);
    pin_remove(name);
    cgroup_destroy(own_cgroup);
    unlink(socket);
}

void supervisor_stop_others(const Cgroup *cgroup, const char *kept)
{
    AUTO(free) char *prefix = xasprintf(OWN_CGROUP_PREFIX NAME_PREFIX, cgroup->id);
    AUTO(free) char *parent = path_join(cgroup->path, "..");
    AUTO(listing_clear) DirectoryListing listing = {};
    (void)listing_read(AT_FDCWD, parent, &listing);
    VEC_EACH(entry, &listing.entries) {
        const char *name = skip_prefix(entry->name, OWN_CGROUP_PREFIX);
        if (skip_prefix(entry->name, prefix) && !(kept && streq(name, kept)))
            supervisor_stop(cgroup->path, name);
    }
}

void supervisor_remove_state(uint64_t cgroup)
{
    AUTO(free) char *variables = supervisor_variables_path(cgroup);
    AUTO(free) char *trust = supervisor_trust_path(cgroup);
    unlink(variables);
    tree_remove(trust);
    rmdir(TRUST_DIRECTORY);
}
