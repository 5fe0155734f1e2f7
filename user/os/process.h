/* The calling process's own limits, streams and clocks. */
#pragma once

#include <stdint.h>
#include <sys/resource.h>
#include <time.h>

#include "base/diagnostics.h"

/* Raises the limit on open files as far as it goes, and returns what it was. */
struct rlimit process_raise_file_limit(void);

/* Points the standard streams up to `last` at /dev/null, so that their readers see them end. */
void redirect_stdio_to_null(int last);

typedef enum __attribute__((flag_enum)) {
    SPAWN_PLAIN = 0,
    /* Creates a socket pair, and sets *fd in each process to its own end. */
    SPAWN_CHANNEL = 1 << 0,
    /* Closes each descriptor above 2, except *fd if `fd` is not nullptr. That one becomes descriptor 3. */
    SPAWN_CLOSE_FDS = 1 << 1,
    /* Starts a new session, resets the signal mask and umask, ignores SIGPIPE, and redirects the standard
     * streams to /dev/null. At the debug level, standard error goes to DEBUG_LOG_PATH instead. */
    SPAWN_DETACH = 1 << 2,
    /* Forks twice, so that the caller has no child to reap. It gets 1 in place of a process ID. */
    SPAWN_ORPHAN = 1 << 3,
    /* The child receives SIGKILL when the caller ends. */
    SPAWN_DIE_WITH_PARENT = 1 << 4,
} SpawnFlags;

/* Forks. Returns 0 in the child, and its process ID or -errno in the caller. `name` becomes the child's
 * command name unless it is nullptr. */
[[nodiscard]] pid_t process_spawn(const char *name, SpawnFlags flags, int *fd);
/* Applies the child's part of process_spawn() to the calling process. */
void process_configure(const char *name, SpawnFlags flags, int *fd);
/* Waits for `child`, and returns its wait status. A negative `child` is returned as it is. */
int process_await(pid_t child);

/* Returns an O_PATH descriptor of /proc/PID, or -errno. */
int process_open_directory(pid_t pid);

/* Moves the caller into a cgroup, through its cgroup.procs, or through a socket whose other end does that. */
int cgroup_enter(int entry);

typedef VEC(int) Descriptors;

/* Has all other descriptors above 2 closed at the next exec. */
int descriptors_keep_only(const Descriptors *kept, Diagnostics *diagnostics);

/* Opens /dev/null on any standard stream that is closed, so that no other file becomes one. */
void ensure_stdio_open(void);

bool program_is_on_path(const char *name);
/* Executes a command, or exits with the message and the status that a shell would give. */
[[noreturn]] void process_exec(char *const *arguments);

int64_t clock_nanoseconds(clockid_t clock);
/* Monotonic, and never 0. */
int64_t clock_milliseconds(void);
/* Returns the milliseconds until `deadline_ms`, as poll() takes them: -1 for a deadline of 0. */
int clock_get_timeout(int64_t deadline_ms);
