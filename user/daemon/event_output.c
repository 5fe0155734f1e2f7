#include "daemon/event_output.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>

#include "base/log.h"
#include "os/file.h"

static constexpr size_t MAX_QUEUE_BYTES = 4 * MIB;

/* A pipe or a terminal is reopened, since O_NONBLOCK would also affect the processes that share its open
 * file description. A socket cannot be reopened. */
static void set_nonblocking(int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || S_ISREG(status.st_mode))
        return;
    AUTO(free) char *path = fd_path(fd);
    AUTO(close) int reopened = open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (reopened < 0 || dup2(reopened, fd) < 0)
        (void)fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
}

void output_open(void)
{
    set_nonblocking(STDOUT_FILENO);
    set_nonblocking(STDERR_FILENO);
}

/* Whole lines up to PIPE_BUF are written atomically, so standard error cannot split one. */
static size_t get_chunk_size(Bytes lines)
{
    const char *end = memrchr(lines.data, '\n', size_min(lines.len, PIPE_BUF));
    return end ? (size_t)(end - lines.data) + 1 : size_min(lines.len, PIPE_BUF);
}

void output_flush(Output *output)
{
    Bytes rest = buffer_bytes(&output->queue);
    while (rest.len > 0) {
        ssize_t written = write(STDOUT_FILENO, rest.data, get_chunk_size(rest));
        if (written <= 0)
            break;
        rest = bytes_skip(rest, (size_t)written);
    }
    if (rest.len > 0) {
        if (rest.len < output->queue.len)
            buffer_drop_front(&output->queue, output->queue.len - rest.len);
        return;
    }
    buffer_clear(&output->queue);
    if (output->dropped_count > output->reported_count)
        log_warning(
            "dropped %zu events because standard output was not read; `credguard events` shows the log",
            output->dropped_count - output->reported_count);
    output->reported_count = output->dropped_count;
}

void output_add(Output *output, Bytes lines)
{
    if (output->queue.len + lines.len > MAX_QUEUE_BYTES)
        output_flush(output);
    while (lines.len > 0) {
        Bytes line = bytes_split_next(&lines, '\n');
        if (output->queue.len + line.len >= MAX_QUEUE_BYTES) {
            output->dropped_count++;
            continue;
        }
        buffer_add(&output->queue, line);
        buffer_add_byte(&output->queue, '\n');
    }
}

void output_drain(Output *output, int timeout_ms)
{
    struct pollfd ready = {.fd = STDOUT_FILENO, .events = POLLOUT};
    for (size_t previous_size = SIZE_MAX; output->queue.len > 0 && output->queue.len < previous_size;) {
        previous_size = output->queue.len;
        (void)poll(&ready, 1, timeout_ms);
        output_flush(output);
    }
}

void output_write_metrics(const Output *output, Buffer *into)
{
    buffer_format(
        into,
        "# HELP credguard_output_dropped_total Events dropped because standard output was not read.\n"
        "# TYPE credguard_output_dropped_total counter\n"
        "credguard_output_dropped_total %zu\n",
        output->dropped_count);
}
