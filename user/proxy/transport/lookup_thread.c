#include "proxy/transport/lookup_thread.h"

#include "proxy/transport/stream.h"

static constexpr size_t MAX_THREADS = 256;
static constexpr size_t STACK_SIZE = MIB;

typedef struct Task {
    STAILQ_ENTRY(Task) link;
    uv_async_t completion;
    uv_thread_t thread;
    bool has_thread;
    void (*run)(void *context), (*on_done)(void *context);
    void *context;
} Task;

static STAILQ_HEAD(, Task) queued_tasks = STAILQ_HEAD_INITIALIZER(queued_tasks);
static size_t running_count;

static void run_task(void *argument)
{
    Task *task = argument;
    task->run(task->context);
    uv_async_send(&task->completion);
}

static void start_queued_tasks(void)
{
    static const uv_thread_options_t OPTIONS = {.flags = UV_THREAD_HAS_STACK_SIZE, .stack_size = STACK_SIZE};
    for (Task *task; running_count < MAX_THREADS && (task = STAILQ_FIRST(&queued_tasks)); running_count++) {
        STAILQ_REMOVE_HEAD(&queued_tasks, link);
        task->has_thread = uv_thread_create_ex(&task->thread, &OPTIONS, run_task, task) == 0;
        if (!task->has_thread)
            uv_async_send(&task->completion);
    }
}

static void on_completed(uv_async_t *completion)
{
    Task *task = completion->data;
    if (task->has_thread)
        uv_thread_join(&task->thread);
    running_count--;
    task->on_done(task->context);
    uv_close((uv_handle_t *)completion, free_handle_data);
    start_queued_tasks();
}

int lookup_thread_submit(uv_loop_t *loop, void (*run)(void *context), void (*on_done)(void *context),
                         void *context)
{
    AUTO(free) Task *task = NEW(Task);
    *task = (Task){.run = run, .on_done = on_done, .context = context};
    TRY(uv_async_init(loop, &task->completion, on_completed));
    STAILQ_INSERT_TAIL(&queued_tasks, task, link);
    Task *queued = TAKE(task);
    queued->completion.data = queued;
    start_queued_tasks();
    return 0;
}
