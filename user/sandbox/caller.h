/* A session thread that is blocked in a seccomp notification, and the broker's access to its state.
 *
 * A thread ID can be reused once the thread is killed. So after reading a caller's state, check
 * caller_is_waiting() before acting on it. */
#pragma once

#include <limits.h>
#include <linux/seccomp.h>

#include "base/macro.h"

typedef struct {
    int notifications; /* the seccomp listener */
    struct seccomp_notif call;
} Caller;

/* A handler returns 0, -errno or one of these. */
enum {
    CALL_CONTINUE = 1, /* the kernel runs the call; never decide this on arguments in the caller's memory */
    CALL_ANSWERED,     /* the handler has sent the response */
};

bool caller_is_waiting(const Caller *caller);
/* Makes the call return `result`, which is a value or -errno. */
void caller_respond(const Caller *caller, int result);
void caller_continue(const Caller *caller);

/* These access the memory that the system call's argument number `index` points to. */
int caller_read(const Caller *caller, size_t index, void *into, size_t size);
int caller_read_path(const Caller *caller, size_t index, char into[static PATH_MAX]);
int caller_write(const Caller *caller, size_t index, const void *from, size_t size);

/* Returns a duplicate of the caller's descriptor `fd`. */
int caller_get_fd(const Caller *caller, int fd);
/* caller_get_fd(), which also takes AT_FDCWD. */
int caller_open_directory(const Caller *caller, int fd);
/* Installs a duplicate of `fd` in the caller, and returns its number. `flags` are SECCOMP_ADDFD_FLAG_*. */
int caller_add_fd(const Caller *caller, int fd, bool close_on_exec, unsigned flags);

/* Gives the calling thread the caller's umask. */
int caller_use_umask(const Caller *caller);
/* Whether the caller has a signal to handle. */
bool caller_has_signal(const Caller *caller);
/* Sets the calling thread's effective capabilities, and returns the previous mask, or UINT64_MAX. Ends the
 * session on failure. */
uint64_t thread_use_capabilities(uint64_t mask);

/* Opens /proc/TID/`name` with `flags`, following it if it is a link. */
int caller_open_proc(const Caller *caller, const char *name, int flags);
/* Returns the number after "`field`:" in the caller's /proc/TID/status, read in `base`. */
int caller_get_status(const Caller *caller, const char *field, int base);
