#include "session/daemon_client.h"

#include <fcntl.h>
#include <poll.h>

#include "events/log_file.h"
#include "guard/daemon_protocol.h"
#include "ipc/channel.h"
#include "os/process.h"
#include "policy/policy_watcher.h"

struct DaemonClient {
    int channel; /* -1 once the worker has ended */
    GuardOptions options;
    SessionSummary *summary;
    Strings inputs, loaded_files, snapshots, denied_paths; /* of the last policy that was sent */
    int64_t read_at;
    PolicyWatcher watcher;
    int mountinfo; /* -1 until the watcher has started */
};

static int send_rules(DaemonClient *client, const Policy *policy, Diagnostics *diagnostics)
{
    AUTO(guard_rules_clear) GuardRules rules = {};
    AUTO(buffer_clear) Buffer text = {};
    TRY(guard_complete(policy, &client->options, diagnostics, &rules));
    TRY(rule_codec_write(&rules, diagnostics, &text));
    int r =
        message_send_content(client->channel, (Message){.type = DAEMON_MESSAGE_RULES}, buffer_bytes(&text));
    /* The receiving side reports a closed channel, with the daemon's reason if there is one. */
    if (client->channel >= 0 && r != -EPIPE && r != -ECONNRESET)
        TRY_OR(diagnostics, r, "cannot store the rules");

    strings_clear(&client->inputs);
    strings_clear(&client->loaded_files);
    strings_clear(&client->denied_paths);
    policy_inputs(policy, &client->inputs);
    policy_files_read(policy, &client->loaded_files);
    snapshots_copy_texts(&policy->snapshots, &client->snapshots);
    VEC_EACH(rule, &rules.paths.rules)
        if (EFFECT(rule->effect) & EFFECTS_DENY)
            strings_append_owned(&client->denied_paths, glob_fixed_part(rule->pattern));
    return 0;
}

static void report_error(DaemonClient *client, const char *error)
{
    Event event = {.action = client->options.audit ? "audit" : "deny",
                   .kind = "settings",
                   .target = "this session",
                   .rule = error};
    if (policy_watcher_set_error(&client->watcher, error))
        event_report(&client->summary->sink, event);
}

static void watch_inputs(DaemonClient *client)
{
    AUTO(diagnostics_clear) Diagnostics unused = {};
    WatchedPaths paths = {.inputs = &client->inputs,
                          .loaded_files = &client->loaded_files,
                          .denied_paths = &client->denied_paths};
    if (policy_watcher_watch(&client->watcher, paths, client->read_at, &unused) < 0 ||
        client->watcher.paths.inotify < 0)
        report_error(client, "changes cannot be noticed: raise the limits in fs.inotify");
}

static int reload_policy(PolicyWatcher *watcher)
{
    DaemonClient *client = watcher->context;
    AUTO(diagnostics_clear) Diagnostics diagnostics = {};
    AUTO(policy_free) Policy *policy = nullptr;
    client->read_at = policy_get_time_ms();
    PolicyOptions options = *client->options.options;
    options.snapshots = client->snapshots;
    int r = policy_reload(&options, &client->loaded_files, &diagnostics, &policy);
    AUTO(free) char *missing = r >= 0 ? snapshots_describe_missing(&policy->snapshots) : nullptr;
    /* A sandbox reads the settings too, and reports bad or missing ones itself. */
    if (client->options.audit && (r < 0 || missing))
        report_error(client, r < 0 ? diagnostics.error : missing);
    if (r >= 0) {
        r = send_rules(client, policy, &diagnostics);
        if (r < 0)
            report_error(client, diagnostics.error);
    }
    if (error_is_transient(r)) /* a reload whose rules were sent finishes with the worker's reply */
        policy_watcher_finish(watcher, /* retry= */ true);
    watch_inputs(client);
    return 0;
}

int daemon_request_session(const Policy *policy, const GuardOptions *options, SessionSummary *summary,
                           Diagnostics *diagnostics, int *ret_entry, DaemonClient **ret)
{
    AUTO(daemon_client_free) DaemonClient *client = NEW(DaemonClient);
    *client = (DaemonClient){
        .channel = channel_connect(DAEMON_SOCKET),
        .options = *options,
        .summary = summary,
        .read_at = policy->read_at,
        .watcher = {.paths.inotify = -1, .on_change = reload_policy, .context = client},
        .mountinfo = -1,
    };
    if (client->channel < 0)
        return -ESRCH;
    TRY(send_rules(client, policy, diagnostics));
    AUTO(message_clear) ReceivedMessage reply = MESSAGE_NONE;
    (void)message_receive(client->channel, 0, &reply);
    if (reply.body.type != DAEMON_MESSAGE_GRANTED)
        return diagnostics_set_error(diagnostics, -EIO, "%s",
                                     reply.body.type == DAEMON_MESSAGE_REFUSED ? reply.body.text
                                                                               : "the daemon gave no answer");
    string_replace(&summary->session, reply.body.text);
    *ret_entry = TAKE_FD(reply.fd);
    *ret = TAKE(client);
    return 0;
}

/* Returns false once the worker has closed the channel. */
static bool handle_message(DaemonClient *client)
{
    AUTO(message_clear) ReceivedMessage message = MESSAGE_NONE;
    if (message_receive(client->channel, 0, &message) < 0)
        return false;
    if (message.body.type == DAEMON_MESSAGE_EVENT) {
        (void)log_parse_line(bytes_from_string(message.body.text), &client->summary->sink);
    } else if (message.body.type == DAEMON_MESSAGE_REFUSED) {
        report_error(client, message.body.text);
        policy_watcher_finish(&client->watcher, /* retry= */ true); /* the cause can be transient */
    } else if (message.body.type == DAEMON_MESSAGE_GRANTED) {
        policy_watcher_set_error(&client->watcher, nullptr);
        policy_watcher_finish(&client->watcher, /* retry= */ false);
    }
    return true;
}

static int on_inotify_event(void *watcher, const struct inotify_event *event)
{
    policy_watcher_handle_event(watcher, event);
    return 0;
}

void daemon_client_relay(DaemonClient *client, int fd)
{
    PolicyWatcher *watcher = &client->watcher;
    if (client->mountinfo < 0) {
        client->mountinfo = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
        watcher->paths.inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
        watch_inputs(client);
    }
    for (;;) {
        struct pollfd ready[] = {{.fd = fd, .events = POLLIN},
                                 {.fd = client->channel, .events = POLLIN},
                                 {.fd = watcher->paths.inotify, .events = POLLIN},
                                 {.fd = client->mountinfo, .events = POLLPRI}};
        if (TEMP_FAILURE_RETRY(poll(ready, COUNT(ready), clock_get_timeout(watcher->deadline_ms))) < 0 ||
            ready[0].revents)
            return;
        if (ready[1].revents && !handle_message(client)) {
            close(TAKE_FD(client->channel));
            report_error(
                client,
                "the daemon's process for it has ended, so its file rules no longer follow the settings");
        }
        if (ready[2].revents)
            inotify_each(watcher->paths.inotify, on_inotify_event, watcher);
        if (ready[3].revents)
            policy_watcher_schedule(watcher);
        policy_watcher_dispatch(watcher);
    }
}

void daemon_client_finish(DaemonClient *client)
{
    if (message_send(client->channel, (Message){.type = DAEMON_MESSAGE_END}, -1) >= 0)
        while (handle_message(client))
            continue;
}

void daemon_client_free(DaemonClient *client)
{
    if (!client)
        return;
    close_auto(&client->channel);
    close_auto(&client->mountinfo);
    close_auto(&client->watcher.paths.inotify);
    policy_watcher_clear(&client->watcher);
    strings_clear(&client->inputs);
    strings_clear(&client->loaded_files);
    strings_clear(&client->snapshots);
    strings_clear(&client->denied_paths);
    free(client);
}
