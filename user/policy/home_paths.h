/* Adds to Policy.home_paths. Nothing that a session can write decides what is added: a symbolic link is not
 * followed in a directory that this session can write, or in a project in which a session has run. */
#pragma once

#include "policy/policy.h"

/* Whether `path`, which has no symbolic links, is writable for this session, or was for an earlier one. */
bool home_path_is_untrusted(const Policy *policy, const char *path);

/* Returns the existing absolute `path` without symbolic links, which the caller frees, and appends each link
 * that it has followed to *links. Returns nullptr if `path` is absent or needs an untrusted link. */
char *home_path_resolve(const Policy *policy, const char *path, Strings *links);

/* Whether `path` is strictly below the home directory, or below another that the session does not see. */
bool home_path_is_hidden(const Policy *policy, const char *path);
/* Whether an entry of policy->home_paths is `path` or an ancestor of it. */
bool home_paths_contain(const Policy *policy, const char *path);

/* Adds `path`, whose parent has no symbolic links, unless the session sees it anyway. */
void home_paths_add(Policy *policy, const char *path);
/* Calls home_paths_add() for the result of home_path_resolve() and for its links. */
void home_paths_add_resolved(Policy *policy, const char *path);
/* Sorts the list, and removes each entry that is below another. */
void home_paths_finish(Policy *policy);
