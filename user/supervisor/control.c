#include "supervisor/control.h"

#include "os/file.h"

void settings_update_free(SettingsUpdate *update)
{
    if (!update)
        return;
    settings_clear(&update->settings);
    strings_clear(&update->paths);
    diagnostics_clear(&update->diagnostics);
    network_clear(&update->network);
    credentials_clear(&update->credentials);
    free(update);
}

static SettingsUpdate *get_pending_update(Supervisor *supervisor)
{
    if (!supervisor->pending)
        supervisor->pending = NEW(SettingsUpdate);
    return supervisor->pending;
}

static int add_settings_file(SettingsUpdate *update, const ReceivedMessage *message)
{
    TRY(update->error);
    AUTO(buffer_clear) Buffer text = {.sensitive = true};
    const char *path = strings_append_owned(&update->paths, xstrdup(message->body.text));
    /* The kernel discards a passed descriptor when the receiver is at its limit. */
    if (message->fd < 0)
        return diagnostics_set_errno(&update->diagnostics, -EMFILE, "cannot receive %s", path);
    TRY_OR(&update->diagnostics, fd_read_all(message->fd, SETTINGS_MAX_BYTES, &text), "cannot read %s", path);
    return settings_add_text(&update->settings, (Scope)message->body.number, path, buffer_bytes(&text),
                             &update->diagnostics);
}

static int compile_settings(SettingsUpdate *update, const Policy *first_policy)
{
    TRY(update->error);
    const BaseDirectories *directories = &first_policy->directories;
    update->network.default_allow = first_policy->network.default_allow;
    TRY(network_merge(&update->settings, directories, &update->network, &update->diagnostics));
    return credentials_merge(&update->settings, directories, &update->network, &update->credentials,
                             &update->diagnostics);
}

static void report_refusal(const Supervisor *supervisor, const char *cause)
{
    event_report(supervisor->events,
                 (Event){.action = "deny", .kind = "settings", .target = "this session", .rule = cause});
}

static void commit_settings(Supervisor *supervisor, int reply_channel)
{
    SettingsUpdate *update = get_pending_update(supervisor);
    Message reply = {.type = SUPERVISOR_SETTINGS_END};
    int r = compile_settings(update, supervisor->masks.policy);
    settings_clear(&update->settings);
    update->settings = (Settings){};
    if (r < 0) {
        const char *cause = update->diagnostics.error ? update->diagnostics.error : strerror(-r);
        reply = (Message){.type = SUPERVISOR_SETTINGS_REFUSED, .number = r, .text = cause};
        report_refusal(supervisor, cause);
    } else {
        proxy_apply_policy(supervisor->proxy,
                           (ProxyPolicy){.network = &update->network, .credentials = &update->credentials});
        supervisor->pending = EXCHANGE(supervisor->applied, update);
        if (supervisor->on_policy_change)
            supervisor->on_policy_change(supervisor);
    }
    if (reply_channel >= 0)
        message_send(reply_channel, reply, -1);
    settings_update_free(TAKE(supervisor->pending));
}

bool supervisor_handle_message(Supervisor *supervisor, const ReceivedMessage *message, int reply_channel)
{
    switch (message->body.type) {
    case SUPERVISOR_SETTINGS_FILE: {
        SettingsUpdate *update = get_pending_update(supervisor);
        update->error = add_settings_file(update, message);
        return true;
    }
    case SUPERVISOR_SETTINGS_END:
        commit_settings(supervisor, reply_channel);
        return true;
    case SUPERVISOR_SETTINGS_REFUSED:
        report_refusal(supervisor, message->body.text);
        return true;
    case SUPERVISOR_MASKED_FILE:
        masks_rotate(&supervisor->masks, message->body.text,
                     secret_source_from_file(message->fd < 0 ? -ENOENT : message->fd), supervisor->events);
        return true;
    default:
        return false;
    }
}
