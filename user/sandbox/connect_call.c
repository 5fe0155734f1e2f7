#include "sandbox/connect_call.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
#include <time.h>

#include "os/file.h"
#include "sandbox/peer_credentials.h"

static constexpr long CHECK_INTERVAL_NS = 200'000'000;
/* The kernel turns this result into EINTR or a restart, but only for a thread that it delivers a signal to.
 */
static constexpr int ERESTARTSYS = 512;

typedef struct {
    const ConnectCall *call;
    bool needs_timer;
    pid_t client_pid;
    int result;
} Attempt;

static void ignore_signal(int)
{
}

int connect_call_init(void)
{
    return negative_errno(sigaction(SIGRTMIN, &(struct sigaction){.sa_handler = ignore_signal}, nullptr));
}

/* Returns -EINTR after CHECK_INTERVAL_NS. Takes no lock and allocates nothing, so a helper can call it. */
static int connect_once(const Attempt *attempt)
{
    const ConnectCall *call = attempt->call;
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN, ._sigev_un._tid = gettid()};
    timer_t timer;
    if (!attempt->needs_timer || timer_create(CLOCK_MONOTONIC, &event, &timer) < 0)
        return negative_errno(connect(call->socket, call->address, call->address_size));
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGRTMIN);
    const struct timespec interval = {.tv_nsec = CHECK_INTERVAL_NS};
    timer_settime(timer, 0, &(struct itimerspec){.it_interval = interval, .it_value = interval}, nullptr);
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    int r = negative_errno(connect(call->socket, call->address, call->address_size));
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    timer_delete(timer);
    return r;
}

static int run_helper(void *argument)
{
    Attempt *attempt = argument;
    peer_credentials_add_helper(getpid(), attempt->client_pid);
    attempt->result = connect_once(attempt);
    return 0;
}

/* The helper has no exit signal, so the main thread does not reap it. */
static int connect_in_helper(Attempt *attempt)
{
    alignas(16) char stack[64 * KIB];
    attempt->result = -EINTR; /* if the session kills the helper */
    pid_t helper = clone(run_helper, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | CLONE_FILES, attempt);
    if (helper < 0)
        return connect_once(attempt);
    (void)TEMP_FAILURE_RETRY(waitpid(helper, nullptr, (int)__WCLONE));
    peer_credentials_mark_reaped(helper);
    return attempt->result;
}

/* SO_SNDTIMEO bounds the call already, and would start again with each attempt. */
static bool can_block_indefinitely(int socket)
{
    struct timeval timeout = {};
    if (fcntl(socket, F_GETFL) & O_NONBLOCK)
        return false;
    (void)getsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, &(socklen_t){sizeof(timeout)});
    return timeout.tv_sec == 0 && timeout.tv_usec == 0;
}

static uint64_t get_status_field(const Buffer *status, const char *label, int base)
{
    const char *line = strstr(buffer_bytes(status).data, label);
    return line ? strtoull(line + strlen(label), nullptr, base) : 0;
}

/* Whether the kernel has chosen the caller's thread for a signal. For a signal to the whole process it
 * prefers the main thread, and another thread would have taken it since *process_signals was last set. */
static bool is_signal_target(const Caller *caller, uint64_t *process_signals)
{
    AUTO(buffer_clear) Buffer status = {};
    AUTO(close) int fd = caller_open_proc(caller, "status", O_RDONLY);
    if (fd < 0 || fd_read_all(fd, MIB, &status) < 0)
        return false;
    uint64_t unblocked = ~get_status_field(&status, "\nSigBlk:", 16);
    uint64_t previous = EXCHANGE(*process_signals, get_status_field(&status, "\nShdPnd:", 16) & unblocked);
    bool is_main_thread = get_status_field(&status, "\nTgid:", 10) == caller->call.pid;
    bool is_only_thread = get_status_field(&status, "\nThreads:", 10) == 1;
    return get_status_field(&status, "\nSigPnd:", 16) & unblocked ||
           (is_main_thread && *process_signals & (is_only_thread ? UINT64_MAX : previous));
}

int connect_call_make(const Caller *caller, const ConnectCall *call)
{
    Attempt attempt = {.call = call, .needs_timer = can_block_indefinitely(call->socket)};
    if (call->has_session_peer)
        attempt.client_pid = caller_get_status(caller, "Tgid", 10);
    for (uint64_t process_signals = 0;;) {
        int r = attempt.client_pid > 0 ? connect_in_helper(&attempt) : connect_once(&attempt);
        if (r != -EINTR || !caller_is_waiting(caller))
            return r;
        if (is_signal_target(caller, &process_signals))
            return -ERESTARTSYS;
    }
}
