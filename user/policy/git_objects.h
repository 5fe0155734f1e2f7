/* Reads a small object from a git repository. A session can write the repository, so its data is untrusted.
 */
#pragma once

#include "base/bytes.h"

/* Appends the content of the loose or packed object with the raw ID `object_id` to *out. Returns -errno if it
 * is absent, corrupt or over 1 MiB. Follows no link below `git_directory`, and no alternate. */
int git_object_read(const char *git_directory, Bytes object_id, Buffer *out);
