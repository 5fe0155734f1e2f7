/* Lists of "NAME=value" entries, such as the environment for a command. */
#pragma once

#include "base/bytes.h"

/* Write and read a file of NUL-terminated entries, like /proc/PID/environ. Both return 0 or -errno. */
int environment_save(const char *path, const Strings *entries);
int environment_load(const char *path, Strings *into);
/* Sets the variable `name`, or removes it if `value` is NULL. */
void environment_set(Strings *environment, const char *name, const char *value);
/* Sets a variable for each "NAME=value" in `entries`, and removes one for each "NAME". */
void environment_change(Strings *environment, const Strings *entries);
/* Returns the value of `name`, which points into its entry, or NULL if it is unset. */
const char *environment_get(const Strings *environment, const char *name);
/* getenv() for a NULL-terminated array of entries. A NULL `environment` means the process's own. */
const char *environment_lookup(char *const *environment, const char *name);
