/* The paths of a detached supervisor's state. The caller frees each result. */
#pragma once

#include "base/alloc.h"
#include "os/state_directory.h"

#define SUPERVISORS_DIRECTORY STATE_DIRECTORY "/proxies"

char *supervisor_cgroup_path(const char *cgroup, const char *name);
char *supervisor_socket_path(const char *name);
char *supervisor_variables_path(uint64_t cgroup);
char *supervisor_trust_path(uint64_t cgroup);

/* The "NAME=value" entries that a command needs to use the session's masks. */
int supervisor_read_variables(uint64_t cgroup, Strings *into);
