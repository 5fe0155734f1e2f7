/* Completes a policy's list of config files, and decides which of them need a redacted copy. */
#pragma once

#include "policy/policy.h"

/* Adds the files of settings, agents, editors and direnv, and resolves every file. Call it once the path
 * rules are complete. */
int config_files_finish(Policy *policy, Diagnostics *diagnostics);

/* Whether the session gets a copy even while the file holds no secret, so that it cannot see one that the
 * host adds. `real_path` has no symbolic links. */
bool config_file_is_always_copied(const Policy *policy, const ConfigFile *file, const char *real_path);

/* Whether git's index has exactly this content or, for a .env file, all its secrets. The session can then
 * read those with `git show`, and would commit a redacted copy in its place. */
bool config_file_is_committed(const Policy *policy, const char *real_path, Bytes content);
