#include "supervisor/sandbox_listener.h"

#include "base/log.h"
#include "masking/copies.h"
#include "supervisor/confine.h"
#include "supervisor/control.h"

typedef struct {
    Supervisor *supervisor;
    Diagnostics *diagnostics;
    uv_poll_t channel_poll, signal_poll;
    int channel, signal_fd, status;
} SandboxListener;

void get_forwarded_signals(sigset_t *ret)
{
    static const int SIGNALS[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGPIPE};
    sigemptyset(ret);
    ARRAY_EACH(number, SIGNALS)
        sigaddset(ret, *number);
}

bool is_signal_forwarded(const struct signalfd_siginfo *signal)
{
    /* The terminal sends signals such as SIGINT to the whole job, so the command has received those. */
    return signal->ssi_signo != SIGPIPE && (signal->ssi_code != SI_KERNEL || signal->ssi_signo == SIGHUP);
}

static void on_signal(uv_poll_t *poll, int, int)
{
    const SandboxListener *listener = poll->data;
    struct signalfd_siginfo signal;
    if (read(listener->signal_fd, &signal, sizeof(signal)) == sizeof(signal) && is_signal_forwarded(&signal))
        message_send(listener->channel, (Message){.type = SANDBOX_SIGNAL, .number = (int)signal.ssi_signo},
                     -1);
}

static void send_admission(void *context, bool is_admitted)
{
    AUTO(free) int *reply_socket = context;
    message_send(*reply_socket, (Message){.type = MESSAGE_READY, .number = is_admitted}, -1);
    close_auto(reply_socket);
}

static void report_blocked_socket(const Supervisor *supervisor, const char *path)
{
    /* The C library tries these at every lookup of a user or a host, and works without them. */
    static const char *const IGNORED[] = {"/run/nscd/", "/run/systemd/resolve/", "/run/systemd/userdb/",
                                          "/var/lib/sss/"};
    ARRAY_EACH(prefix, IGNORED)
        if (skip_prefix(path, *prefix))
            return;
    event_report(
        supervisor->events,
        (Event){.action = "deny", .kind = "net", .target = path, .rule = "not in network.allowUnixSockets"});
}

static void report_denied_file(const Supervisor *supervisor, const Message *message)
{
    Bytes rest = bytes_from_string(message->text);
    AUTO(free) char *rule = bytes_copy(bytes_split_next(&rest, '\n'));
    AUTO(free) char *source = bytes_copy(bytes_split_next(&rest, '\n'));
    AUTO(free) char *path = bytes_copy(rest);
    event_report(supervisor->events, (Event){.action = "deny",
                                             .kind = message->number ? "write" : "read",
                                             .target = path,
                                             .rule = rule,
                                             .source = source});
}

/* Returns false for the sandbox's last message. */
static bool handle_message(const SandboxListener *listener, ReceivedMessage *message)
{
    Supervisor *supervisor = listener->supervisor;
    switch (message->body.type) {
    case SANDBOX_MAY_CONNECT: {
        int *reply_socket = NEW(int);
        *reply_socket = TAKE_FD(message->fd);
        proxy_request_admission(supervisor->proxy, &message->body.endpoint, send_admission, reply_socket);
        return true;
    }
    case SANDBOX_CONNECTED:
        if (message->fd >= 0)
            proxy_accept(supervisor->proxy, TAKE_FD(message->fd), &message->body.endpoint);
        return true;
    case SANDBOX_BLOCKED:
        report_blocked_socket(supervisor, message->body.text);
        return true;
    case SANDBOX_FILE_DENIED:
        report_denied_file(supervisor, &message->body);
        return true;
    case SANDBOX_CONFIG_FILE:
        copies_answer(&supervisor->masks, listener->channel, message, supervisor->events);
        return true;
    default:
        return supervisor_handle_message(supervisor, message, -1);
    }
}

static void on_message(uv_poll_t *poll, int, int)
{
    SandboxListener *listener = poll->data;
    AUTO(message_clear) ReceivedMessage message = MESSAGE_NONE;
    int r = message_receive(listener->channel, MSG_DONTWAIT, &message);
    if (r == -EAGAIN || (r >= 0 && handle_message(listener, &message)))
        return;
    if (r < 0)
        listener->status = diagnostics_set_error(listener->diagnostics, r, "the sandbox was killed");
    else if (message.body.type == SANDBOX_EXITED)
        listener->status = message.body.number;
    else
        listener->status = diagnostics_set_error(listener->diagnostics, -EIO, "%s", message.body.text);
    if (r >= 0 && message.body.type == SANDBOX_EXITED && *message.body.text)
        log_warning("%s", message.body.text);
    uv_poll_stop(poll);
    proxy_finish(listener->supervisor->proxy);
}

static int start_listening(SandboxListener *listener, int resolver)
{
    Supervisor *supervisor = listener->supervisor;
    sigset_t signals;
    get_forwarded_signals(&signals);
    listener->signal_fd = negative_errno(signalfd(-1, &signals, SFD_CLOEXEC));
    TRY(supervisor_watch_fd(supervisor, &listener->signal_poll, listener->signal_fd, on_signal, listener));
    TRY(supervisor_watch_fd(supervisor, &listener->channel_poll, listener->channel, on_message, listener));
    return proxy_serve_names(supervisor->proxy, resolver);
}

int sandbox_listener_run(Supervisor *supervisor, int channel, Diagnostics *diagnostics)
{
    int resolver, files;
    TRY(message_await_result(channel, "the sandbox", diagnostics, &resolver));
    TRY(message_await_result(channel, "the sandbox", diagnostics, &files));
    int r = supervisor_write_trust(supervisor, files, diagnostics);
    close(files);
    TRY(r);
    TRY(confine_supervisor(diagnostics));

    log_debug("supervisor is serving a sandbox");
    SandboxListener listener = {.supervisor = supervisor, .diagnostics = diagnostics, .channel = channel};
    TRY_OR(diagnostics, start_listening(&listener, resolver), "cannot start the event loop");
    r = message_send(channel, (Message){.type = MESSAGE_READY}, -1);
    if (r != -EPIPE && r != -ECONNRESET) /* else the sandbox has failed, and the loop reads the cause */
        TRY_OR(diagnostics, r, "cannot start the command");
    uv_run(&supervisor->loop, UV_RUN_DEFAULT);
    return listener.status;
}
