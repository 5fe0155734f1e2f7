/* Finds the project's .env files, and its package managers' files that can hold a token, at a cost that does
 * not depend on the project's size. */
#pragma once

#include "policy/file_override.h"
#include "policy/policy.h"

/* Adds the files to policy->config_files, under `run` with the standard preset. It searches the project and
 * its git root breadth-first, within the limits that docs/redaction.md states. */
void dotenv_files_add(Policy *policy);
/* Records which of them hold a secret, as paths that each end with a NUL. Later searches add those, so a
 * session cannot push a file beyond the limits by creating directories. */
int dotenv_files_remember(const Policy *policy, const FileOverrides *overrides);
/* Whether the search takes a file of this name, which has no directory part. */
bool dotenv_files_match_name(const char *name);
