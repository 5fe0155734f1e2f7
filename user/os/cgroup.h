/* Version 2 control groups. */
#pragma once

#include <sys/types.h>

#include "base/diagnostics.h"
#include "bpf/include/layout.h"

typedef struct {
    char *path; /* its directory */
    uint64_t id;
    unsigned level; /* 0 for the top of what this process can see */
} Cgroup;

/* `name` is a directory, or a path as in /proc/PID/cgroup. Free *ret with cgroup_clear(). */
int cgroup_find(const char *name, Diagnostics *diagnostics, Cgroup *ret);
/* Creates the child `name` unless it exists. `parent` is a name that cgroup_find() accepts. */
int cgroup_make(const char *parent, const char *name, Diagnostics *diagnostics, Cgroup *ret);
/* Sets *ret, which the caller frees, to the path in /proc/`pid`/cgroup. A `pid` of 0 means the caller. */
int cgroup_name_of(pid_t pid, char **ret);
void cgroup_clear(Cgroup *cgroup);
#define cgroup_clear_auto cgroup_clear

/* Returns a descriptor of the cgroup's directory, or -errno: -ESTALE if it has been removed. */
int cgroup_open(uint64_t id);
/* Returns the path of a descriptor from cgroup_open(), which the caller frees, or NULL. */
char *cgroup_directory(int fd);
/* Blocks until each cgroup whose creation has begun can be opened. */
void cgroup_await_new(void);
/* Kills the processes in the directory `path`, and tries for 5 seconds to remove it. */
void cgroup_destroy(const char *path);
/* Moves the calling process into `cgroup`. */
int cgroup_join(const Cgroup *cgroup);

typedef VEC(pid_t) Pids;
/* Appends the processes of the directory `path` and of its descendants. A removed cgroup has none. */
int cgroup_members(const char *path, Pids *into);
