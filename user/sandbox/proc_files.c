#include "sandbox/proc_files.h"

#include "os/file.h"

static int proc_directory = -1, fd_directory = -1;

int proc_files_open(void)
{
    TRY(proc_directory = directory_open(AT_FDCWD, "/proc"));
    return fd_directory = negative_errno(openat(proc_directory, "self/fd", O_PATH | O_CLOEXEC));
}

static char *append_number(char *out, unsigned number)
{
    if (number >= 10)
        out = append_number(out, number / 10);
    *out = (char)('0' + number % 10);
    return out + 1;
}

ProcPath proc_get_thread_path(pid_t thread, const char *name, int number)
{
    constexpr size_t MAX_NAME_BYTES = 32;
    ProcPath path = {.directory = proc_directory};
    char *end = append_number(path.name, (unsigned)thread);
    *end++ = '/';
    end = mempcpy(end, name, strnlen(name, MAX_NAME_BYTES));
    if (number >= 0)
        append_number(end, (unsigned)number);
    return path;
}

ProcPath proc_get_fd_path(int fd)
{
    ProcPath path = {.directory = fd_directory};
    append_number(path.name, (unsigned)fd);
    return path;
}
