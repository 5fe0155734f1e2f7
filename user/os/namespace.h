/* Works in the namespaces of another process, such as a container's. It needs root. `process` is a descriptor
 * of its directory in /proc. */
#pragma once

#include <sys/types.h>

/* Enters its mount namespace, where no file may be opened by path. Returns a descriptor of the caller's own
 * namespace for AUTO(namespace_leave_mounts), or -errno. The working directory becomes "/". */
int namespace_enter_mounts(int process);
void namespace_leave_mounts(const int *original_ns_fd);
#define namespace_leave_mounts_auto namespace_leave_mounts
/* Returns a detached, read-only copy of the mount at `fd`, which is in its mount namespace, or -errno. */
int namespace_copy_mount(int process, int fd);

/* Enters the network namespace of `pid`, and mounts its /etc/hosts and /etc/resolv.conf for the caller alone.
 */
int namespace_join_network_of(pid_t pid);
/* Calls that for the first process of `cgroup`, if it has one. */
int namespace_join_cgroup_network(const char *cgroup);
