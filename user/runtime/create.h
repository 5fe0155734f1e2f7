/* `credguard-runc create`. The real runtime makes the container, whose first process then waits for `start`.
 * Its variables are changed before that, and its files and network in between. */
#pragma once

#include "runtime/arguments.h"

/* Appears in the state directory once the real runtime has made the container. */
#define CREATED_MARKER_FILE "created"

/* `directory` is the container's new, empty state directory. After a failure, the caller deletes what was
 * made. Returns -ECHILD if the real runtime has failed and has printed the cause itself. */
int runtime_create_container(RuntimeArguments *call, const char *directory, Diagnostics *diagnostics);
