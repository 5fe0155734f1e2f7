#include "sandbox/path_descriptor.h"

#include <linux/openat2.h>
#include <pthread.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "base/path.h"
#include "os/file.h"
#include "sandbox/lookup.h"

#ifdef __x86_64__
typedef struct {
    const Caller *caller;
    int directory, flags;
    const char *path;
    int result;
} Injection;

static constexpr size_t RED_ZONE_BYTES = 128;
static constexpr size_t SYSCALL_INSTRUCTION_BYTES = 2;
static constexpr int SYSCALL_STOP = SIGTRAP | 0x80;

static long trace(enum __ptrace_request request, pid_t thread, uintptr_t address, uintptr_t data)
{
    return syscall(SYS_ptrace, request, thread, address, data);
}

/* Returns the stop's code. It does not wait for an exit, whose status belongs to the real parent. */
static int wait_for_stop(pid_t thread)
{
    siginfo_t stop = {};
    TRY(negative_errno(waitid(P_PID, (id_t)thread, &stop, WSTOPPED | __WALL)));
    return stop.si_status;
}

/* Runs openat() in the stopped thread, and restores its registers except for the result. */
static int run_openat(const Injection *injection, pid_t thread, bool *is_stop_pending)
{
    struct user_regs_struct saved, registers;
    TRY(negative_errno(trace(PTRACE_GETREGS, thread, 0, (uintptr_t)&saved)));
    size_t size = strlen(injection->path) + 1;
    registers = saved;
    registers.rip -= SYSCALL_INSTRUCTION_BYTES;
    registers.rax = SYS_openat;
    registers.rdi = (unsigned)injection->directory;
    registers.rsi = saved.rsp - RED_ZONE_BYTES - size;
    registers.rdx = (unsigned)injection->flags;
    struct iovec local = {.iov_base = (void *)injection->path, .iov_len = size}, remote = local;
    remote.iov_base = (void *)(uintptr_t)registers.rsi; /* NOLINT(performance-no-int-to-ptr) */
    TRY(negative_errno(process_vm_writev(thread, &local, 1, &remote, 1, 0)));
    TRY(negative_errno(trace(PTRACE_SETREGS, thread, 0, (uintptr_t)&registers)));
    for (int stop_count = 0; stop_count < 2;) { /* the entry and the exit */
        TRY(negative_errno(trace(PTRACE_SYSCALL, thread, 0, 0)));
        int code = wait_for_stop(thread);
        TRY(code);
        stop_count += code == SYSCALL_STOP;
        *is_stop_pending |= code == SIGSTOP;
    }
    TRY(negative_errno(trace(PTRACE_GETREGS, thread, 0, (uintptr_t)&registers)));
    saved.rax = registers.rax;
    return negative_errno(trace(PTRACE_SETREGS, thread, 0, (uintptr_t)&saved));
}

/* A thread of its own, because the kernel detaches the caller when it ends, whatever has failed. */
static void *run_tracer(void *argument)
{
    Injection *injection = argument;
    pid_t thread = (pid_t)injection->caller->call.pid;
    uint64_t mask, all_signals = UINT64_MAX;
    if (trace(PTRACE_SEIZE, thread, 0, PTRACE_O_TRACESYSGOOD) < 0 || !caller_is_waiting(injection->caller) ||
        trace(PTRACE_INTERRUPT, thread, 0, 0) < 0)
        return nullptr;
    caller_respond(injection->caller, -ENOSYS);
    injection->result = CALL_ANSWERED;
    if (wait_for_stop(thread) < 0 || trace(PTRACE_GETSIGMASK, thread, sizeof(mask), (uintptr_t)&mask) < 0)
        return nullptr;
    bool is_stop_pending = false;
    trace(PTRACE_SETSIGMASK, thread, sizeof(mask), (uintptr_t)&all_signals);
    (void)run_openat(injection, thread, &is_stop_pending);
    trace(PTRACE_SETSIGMASK, thread, sizeof(mask), (uintptr_t)&mask);
    trace(PTRACE_DETACH, thread, 0, is_stop_pending ? SIGSTOP : 0);
    return nullptr;
}

int path_descriptor_send(const Caller *caller, const Request *request, int file)
{
    Injection injection = {.caller = caller,
                           .directory = request->from.directory,
                           .flags = O_PATH | (request->flags & (O_CLOEXEC | O_DIRECTORY | O_NOFOLLOW)),
                           .path = request->from.path,
                           .result = -ENOSYS};
    AUTO(free) char *root_path = nullptr;
    AUTO(free) char *file_path = nullptr;
    if (request->resolve & RESOLVE_IN_ROOT) { /* openat() gets the resolved path below that root */
        AUTO(close) int root = caller_open_directory(caller, request->from.directory);
        TRY(root);
        TRY(lookup_read_path(root, &root_path));
        TRY(lookup_read_path(file, &file_path));
        const char *rest = path_strip_prefix(file_path, root_path);
        if (!rest)
            return -EAGAIN;
        injection.path = *rest ? rest : ".";
        injection.flags |= O_NOFOLLOW;
    }
    pthread_t tracer;
    TRY(-pthread_create(&tracer, nullptr, run_tracer, &injection));
    pthread_join(tracer, nullptr);
    return injection.result;
}
#else
int path_descriptor_send(const Caller *, const Request *, int)
{
    return -ENOSYS;
}
#endif
