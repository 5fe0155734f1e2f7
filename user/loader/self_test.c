#include "loader/self_test.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/wait.h>

#include "loader/policy_map.h"
#include "os/process.h"

#define INTERRUPTIONS 200

typedef enum {
    REFUSED,
    NOT_SET_UP,
    OPENED,
    OPENED_WHEN_PREEMPTED,
} Outcome;

typedef struct {
    const char *denied_path;
    atomic_bool is_finished, has_opened;
} SelfTestState;

static bool is_refused(const char *path)
{
    AUTO(close) int fd = negative_errno(open(path, O_RDONLY | O_CLOEXEC));
    return fd == -EACCES;
}

static void *open_repeatedly(void *argument)
{
    SelfTestState *state = argument;
    while (!state->is_finished)
        state->has_opened |= !is_refused(state->denied_path);
    return NULL;
}

/* The kernel skips a tracing program, and before 6.2 an LSM program, that is already running on the same
 * CPU. So where programs can be preempted, one thread could bypass the program while another is preempted in
 * it. */
static Outcome try_to_open(const Cgroup *cgroup)
{
    SelfTestState state = {.denied_path = cgroup->path};
    if (is_refused(state.denied_path) || cgroup_join(cgroup) < 0)
        return NOT_SET_UP;
    if (!is_refused(state.denied_path))
        return OPENED;

    cpu_set_t single_cpu;
    CPU_ZERO(&single_cpu);
    CPU_SET((size_t)sched_getcpu(), &single_cpu);
    pthread_t thread;
    if (sched_setaffinity(0, sizeof(single_cpu), &single_cpu) < 0 ||
        pthread_create(&thread, NULL, open_repeatedly, &state) != 0 ||
        pthread_setschedparam(thread, SCHED_IDLE, &(struct sched_param){}) != 0)
        return NOT_SET_UP;
    for (int i = 0; i < INTERRUPTIONS; i++) {
        nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
        state.has_opened |= !is_refused(state.denied_path);
    }
    state.is_finished = true;
    pthread_join(thread, NULL);
    return state.has_opened ? OPENED_WHEN_PREEMPTED : REFUSED;
}

static int try_in_child(const Pins *pins, const Cgroup *cgroup, Diagnostics *diagnostics)
{
    AUTO(rule_tree_clear) PathRuleTree paths;
    rule_tree_init(&paths);
    TRY(rule_tree_add_literal(
        &paths, (PathRule){.effect = PATH_CREDENTIAL, .pattern = cgroup->path, .source.file = ""},
        diagnostics));
    AUTO(labels_clear) Labels labels = {};
    TRY(policy_map_bind(pins, cgroup,
                        &(PolicyBinding){.paths = &paths, .labels = &labels, .flags = SESSION_SILENT},
                        diagnostics));

    pid_t child = process_spawn(nullptr, SPAWN_PLAIN, nullptr);
    if (child == 0)
        _exit((int)try_to_open(cgroup));
    int status = process_await(child);
    TRY_OR(diagnostics, status, "cannot test the guard");
    switch (WIFEXITED(status) ? WEXITSTATUS(status) : NOT_SET_UP) {
    case REFUSED:
        return 0;
    case OPENED:
        return diagnostics_set_error(
            diagnostics, -ENOTSUP,
            "the BPF programs attach but never run; mount securityfs on /sys/kernel/security, or "
            "add bpf to the lsm= boot option");
    case OPENED_WHEN_PREEMPTED:
        return diagnostics_set_error(
            diagnostics, -ENOTSUP,
            "this kernel skips a BPF program while it is preempted, so files could be read; "
            "update the kernel and add bpf to the lsm= boot option");
    default:
        return diagnostics_set_error(diagnostics, -EIO, "cannot test the guard in %s", cgroup->path);
    }
}

int self_test_run(const Pins *pins, Diagnostics *diagnostics)
{
    AUTO(cgroup_clear) Cgroup cgroup = {};
    TRY(cgroup_make("/", OWN_CGROUP_PREFIX "proof", diagnostics, &cgroup));
    int r = try_in_child(pins, &cgroup, diagnostics);
    policy_map_remove(pins, cgroup.id);
    rmdir(cgroup.path);
    return r;
}
