#include "sandbox/host_namespace.h"

#include <pthread.h>
#include <sched.h>
#include <sys/mount.h>

#include "os/file.h"
#include "sandbox/caller.h"

typedef struct {
    int (*function)(void *context);
    void *context;
    int result;
} Task;

static int create_namespace(void)
{
    constexpr int STACKED_MOUNT_COUNT = 2; /* the session's root, and the scratch tmpfs below it */
    TRY(negative_errno(unshare(CLONE_NEWNS)));
    TRY(negative_errno(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr)));
    for (int i = 0; i < STACKED_MOUNT_COUNT; i++)
        TRY(negative_errno(umount2("/", MNT_DETACH)));
    return negative_errno(open("/proc/thread-self/ns/mnt", O_RDONLY | O_CLOEXEC));
}

/* Only the namespace changes. Paths still resolve in PID 1's tree. */
static int enter_namespace(void)
{
    static int namespace = -1;
    AUTO(close) int root = directory_open(AT_FDCWD, "/");
    TRY(root);
    TRY(negative_errno(unshare(CLONE_FS)));
    if (namespace < 0)
        namespace = create_namespace();
    TRY(namespace);
    TRY(negative_errno(setns(namespace, CLONE_NEWNS)));
    TRY(negative_errno(fchdir(root)));
    return negative_errno(chroot("."));
}

static void *run_thread(void *argument)
{
    Task *task = argument;
    thread_use_capabilities(UINT64_MAX);
    task->result = enter_namespace();
    if (task->result >= 0)
        task->result = task->function(task->context);
    return nullptr;
}

int host_namespace_run(int (*function)(void *context), void *context)
{
    Task task = {.function = function, .context = context};
    pthread_t thread;
    TRY(-pthread_create(&thread, nullptr, run_thread, &task));
    pthread_join(thread, nullptr);
    return task.result;
}
