/* access_probe WAY [ARGUMENT...]
 * Tries one way to a file or a process that no common tool offers. Exits with 0 when it got through. */
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/io_uring.h>
#include <linux/keyctl.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/pidfd.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "ipc/message.h"

static int number(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

/* Asynchronously, so that a worker thread makes the call. */
static int through_ring(char **arguments)
{
    struct io_uring_params setup = {};
    int ring = negative_errno(syscall(SYS_io_uring_setup, 1, &setup));
    TRY(ring);
    char *queues = mmap(NULL, 4 * KIB, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *entry =
        mmap(NULL, sizeof(*entry), PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
    *entry = (struct io_uring_sqe){
        .opcode = IORING_OP_OPENAT, .flags = IOSQE_ASYNC, .fd = AT_FDCWD, .addr = (uintptr_t)arguments[0]};
    *(uint32_t *)(queues + setup.sq_off.tail) = 1;
    TRY(negative_errno(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0)));
    return ((struct io_uring_cqe *)(queues + setup.cq_off.cqes))->res;
}

/* FILE DIRECTORY-ON-ITS-MOUNT. The caches are dropped in between, so the file has no name by then. */
static int by_handle(char **arguments)
{
    AUTO(free) struct file_handle *handle = check_alloc(calloc(1, sizeof(*handle) + MAX_HANDLE_SZ));
    handle->handle_bytes = MAX_HANDLE_SZ;
    TRY(negative_errno(name_to_handle_at(AT_FDCWD, arguments[0], handle, &(int){}, 0)));
    sync();
    if (arguments[2])
        TRY(negative_errno(write(open("/proc/sys/vm/drop_caches", O_WRONLY | O_CLOEXEC), "2", 1)));
    return negative_errno(open_by_handle_at(open(arguments[1], O_RDONLY | O_CLOEXEC), handle, O_RDONLY));
}

static int by_reopening(char **arguments)
{
    AUTO(free) char *link = xasprintf("/proc/self/fd/%d", open(arguments[0], O_PATH | O_CLOEXEC));
    return negative_errno(open(link, O_RDONLY | O_CLOEXEC));
}

/* DIRECTORY NAME, through a copy of the mount that is attached nowhere. */
static int through_detached_mount(char **arguments)
{
    int tree = negative_errno(open_tree(AT_FDCWD, arguments[0], OPEN_TREE_CLONE | AT_RECURSIVE));
    TRY(tree);
    return negative_errno(openat(tree, arguments[1], O_RDONLY | O_CLOEXEC));
}

static int by_exchange(char **arguments)
{
    return negative_errno(renameat2(AT_FDCWD, arguments[0], AT_FDCWD, arguments[1], RENAME_EXCHANGE));
}

static int by_receiving(char **arguments)
{
    AUTO(message_clear) ReceivedMessage message = MESSAGE_NONE;
    TRY(message_receive(number(arguments[0]), 0, &message));
    return message.fd >= 0 ? 0 : -EACCES;
}

static int memory_of(char **arguments)
{
    char byte;
    int r = negative_errno(
        process_vm_readv(number(arguments[0]), &(struct iovec){&byte, 1}, 1, &(struct iovec){NULL, 1}, 1, 0));
    return r == -EFAULT ? 0 : r; /* the address is looked at only once access has been granted */
}

static int descriptor_of(char **arguments)
{
    return negative_errno(pidfd_getfd(pidfd_open(number(arguments[0]), 0), STDIN_FILENO, 0));
}

static int into_cgroup(char **arguments)
{
    struct clone_args clone = {.flags = CLONE_INTO_CGROUP,
                               .exit_signal = SIGCHLD,
                               .cgroup = (uint32_t)open(arguments[0], O_PATH | O_CLOEXEC)};
    int child = negative_errno(syscall(SYS_clone3, &clone, sizeof(clone)));
    if (child == 0)
        _exit(EXIT_SUCCESS);
    return child < 0 ? child : negative_errno(waitpid(child, NULL, 0));
}

static int by_typing(char **arguments)
{
    (void)arguments;
    return negative_errno(ioctl(open("/dev/tty", O_RDWR | O_CLOEXEC), TIOCSTI, "x"));
}

static int through_bpf(char **arguments)
{
    (void)arguments;
    return negative_errno(syscall(SYS_bpf, BPF_MAP_GET_NEXT_ID, &(union bpf_attr){.start_id = 0}, 12));
}

static int through_keyring(char **arguments)
{
    (void)arguments;
    char value[8];
    int key = negative_errno(syscall(SYS_add_key, "user", "probe", "made-up", 7, KEY_SPEC_PROCESS_KEYRING));
    return key < 0 ? key : negative_errno(syscall(SYS_keyctl, KEYCTL_READ, key, value, sizeof(value)));
}

/* FILE STOP: opens FILE until STOP exists, and prints how often that worked and how often not. */
static int by_spinning(char **arguments)
{
    size_t counts[2] = {};
    puts("spinning");
    (void)fflush(stdout);
    do {
        AUTO(close) int fd = open(arguments[0], O_RDONLY | O_CLOEXEC);
        counts[fd < 0]++;
    } while (access(arguments[1], F_OK) < 0);
    return printf("%zu %zu\n", counts[0], counts[1]);
}

static const struct {
    const char *name;
    int (*try)(char **arguments);
} WAYS[] = {
    {"ring", through_ring},    {"handle", by_handle},
    {"reopen", by_reopening},  {"detached", through_detached_mount},
    {"exchange", by_exchange}, {"receive", by_receiving},
    {"memory", memory_of},     {"descriptor", descriptor_of},
    {"clone", into_cgroup},    {"type", by_typing},
    {"bpf", through_bpf},      {"keyring", through_keyring},
    {"spin", by_spinning},
};

int main(int count, char **arguments)
{
    int r = -EINVAL;
    ARRAY_EACH(way, WAYS)
        if (count > 1 && streq(arguments[1], way->name))
            r = way->try(arguments + 2);
    if (r < 0)
        (void)fprintf(stderr, "access_probe: %s\n", strerror(-r));
    return r < 0;
}
