/* Keeps git from committing the copy of a tracked file in place of the real one. In the session, such a file
 * has a clean filter that returns what the index has already. */
#pragma once

#include "policy/file_override.h"
#include "policy/policy.h"

/* Returns the lines of git attributes for the tracked files among `overrides` that hide a secret, which the
 * caller frees, and defines the filter in `environment`. Returns nullptr if there is no such file. */
char *git_filter_plan(const Policy *policy, const FileOverrides *overrides, Strings *environment);
/* Adds `attributes` to the session's view of the repository's info/attributes, which has the last word.
 * Creates that file, empty, if it is absent, so call this with the user's privileges. */
int git_filter_add_override(const Policy *policy, const char *attributes, FileOverrides *overrides);
