/* The kernel refuses to rename or replace a mount point of the caller's own mount namespace. This gives PID 1
 * one that lacks the session's tree. */
#pragma once

/* Calls `function` on a thread in that namespace, and returns its result. Paths and descriptors mean what
 * they do for the caller. If it replaces a mount point, the kernel detaches the mounts on that. Not
 * thread-safe. */
int host_namespace_run(int (*function)(void *context), void *context);
