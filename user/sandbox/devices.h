/* The session's own /dev and /proc. */
#pragma once

#include "base/diagnostics.h"

/* Mounts both over the host's. Sets *ret_files to a writable descriptor of SANDBOX_FILES. */
int devices_mount(Diagnostics *diagnostics, int *ret_files);
