/* Removes what sessions have left in /tmp and /var/tmp, for all projects. */
#pragma once

#include <time.h>

/* Removes each entry of those directories in which nothing has been changed or read since `cutoff`, unless a
 * running session has a mount in it. `state_directory` is a descriptor. Follows no symbolic link, and
 * ignores errors. */
void temporary_cleanup_run(int state_directory, time_t cutoff);

/* Calls temporary_cleanup_run() on a detached thread for what is older than a week, unless that has finished
 * within the last day. Borrows `state_directory` until the process ends; does nothing if it is negative. */
void temporary_cleanup_start(int state_directory);
