#include "sandbox/broker_threads.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "sandbox/connect_broker.h"
#include "sandbox/file_broker.h"

#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP 1UL
#endif

/* The kernel wakes every idle thread for each call. The busy ones need no limit, since each serves one
 * blocked thread of the session. */
static constexpr int MAX_IDLE_THREADS = 4;

typedef struct {
    int notifications;
    atomic_int idle_count;
} ThreadPool;

static int handle_call(const Caller *caller)
{
    switch (caller->call.data.nr) {
    case SYS_connect:
    case SYS_getsockopt:
    case SYS_listen:
    case SYS_socketpair:
        thread_use_capabilities(UINT64_MAX);
        return connect_broker_handle(caller);
    default:
        return file_broker_handle(caller);
    }
}

static int add_thread(ThreadPool *pool);

static void *run_thread(void *argument)
{
    ThreadPool *pool = argument;
    for (;;) {
        Caller caller = {.notifications = pool->notifications};
        if (ioctl(pool->notifications, SECCOMP_IOCTL_NOTIF_RECV, &caller.call) < 0) {
            struct pollfd state = {.fd = pool->notifications, .events = POLLIN};
            if (poll(&state, 1, 0) > 0 && state.revents & POLLHUP)
                return nullptr;
            continue;
        }
        if (--pool->idle_count == 0)
            add_thread(pool);

        int r = handle_call(&caller);
        int idle_count = pool->idle_count;
        while (idle_count < MAX_IDLE_THREADS &&
               !atomic_compare_exchange_weak(&pool->idle_count, &idle_count, idle_count + 1))
            continue;
        if (r == CALL_CONTINUE)
            caller_continue(&caller);
        else if (r != CALL_ANSWERED)
            caller_respond(&caller, r);
        if (idle_count >= MAX_IDLE_THREADS)
            return nullptr;
    }
}

static int add_thread(ThreadPool *pool)
{
    pthread_t thread;
    pool->idle_count++;
    int error = pthread_create(&thread, nullptr, run_thread, pool);
    if (error)
        pool->idle_count--;
    else
        pthread_detach(thread);
    return -error;
}

int broker_threads_start(int notifications)
{
    static ThreadPool pool;
    pool.notifications = notifications;
    /* Switches straight to the broker on the caller's CPU. Linux before 6.6 refuses it. */
    (void)ioctl(notifications, SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
    return add_thread(&pool);
}
