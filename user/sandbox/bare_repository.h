/* Git directories that have another name than .git. Git knows one by the HEAD in it. */
#pragma once

#include "staging/names.h"

/* Finds a config, hooks or commondir beside a HEAD on the way to `path`, in the tree below `root`. */
StagedName bare_repository_find_name(int root, const char *path, bool is_directory);
/* Whether a file at `path` would make its directory such a repository. */
bool bare_repository_is_head(const char *path);
/* Prepares `directory` for the HEAD at `head_path`. Returns -EACCES if its config or hooks are not inert. The
 * config gets a new inode, since the session can hold the old one open. */
int bare_repository_adopt(int directory, const char *head_path);
