/* Resolves and opens paths in PID 1 with the results that the calling thread would get itself.
 *
 * PID 1 has another root directory, and capabilities, and procfs grants a process full access to its own
 * entries. So every symbolic link is followed here, never by the kernel, and entries of other processes in
 * procfs are opened by a child process with the caller's credentials. */
#pragma once

#include <sys/stat.h>

#include "base/alloc.h"
#include "sandbox/caller.h"

typedef struct {
    int directory;      /* holds `name`; negative when the path ends in a link of procfs */
    char *name;         /* the last component, with any trailing slashes */
    int file;           /* with O_PATH, or the error of looking `name` up; unset for LOOKUP_PARENT */
    bool is_own;        /* it lies below the caller's /proc/self */
    Strings link_paths; /* the path as it was at each link that was followed, with the link's own name */
} Lookup;

#define LOOKUP_EMPTY ((Lookup){.directory = -1, .file = -EBADF})

typedef enum {
    LOOKUP_PARENT,    /* stops before the last component */
    LOOKUP_NO_FOLLOW, /* does not follow a link in the last component */
    LOOKUP_FOLLOW,
} LookupMode;

typedef struct {
    int proc; /* the /proc that the session sees */
    LookupMode mode;
    uint64_t resolve_flags; /* of openat2() */
} LookupOptions;

/* `directory` is a descriptor number of the caller, or AT_FDCWD. Clear *ret on failure too. */
int lookup_path(const Caller *caller, int directory, const char *path, LookupOptions options, Lookup *ret);
/* Sets *ret to the kernel's path for `fd`, which the caller frees. */
int lookup_read_path(int fd, char **ret);
/* Opens lookup->file, which has `status`, with the open() `flags`. It can block, as on a FIFO. */
int lookup_open(const Caller *caller, const Lookup *lookup, const struct stat *status, int flags);

void lookup_clear(Lookup *lookup);
#define lookup_clear_auto lookup_clear
