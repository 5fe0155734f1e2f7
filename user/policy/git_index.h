/* Looks for a file's content in git's index, without reading all of a large index. */
#pragma once

#include "base/bytes.h"

/* Whether the index file `index_path` has the object ID of `content` at or near the entry for `name`, which
 * is relative to the work tree. Only an index of version 4, whose entries cannot be bisected, is read whole.
 */
bool git_index_has_content(const char *index_path, const char *name, Bytes content);
/* Appends the raw object ID of the entry for `name`. Returns false if there is none, or the version is 4. */
bool git_index_find_object(const char *index_path, const char *name, Buffer *ret_object_id);
/* Whether there is an entry for `name`, or the version is 4. */
bool git_index_may_have_entry(const char *index_path, const char *name);
