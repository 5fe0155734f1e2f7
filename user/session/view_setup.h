/* Prepares the host and the environment for the file system of a `run` session. */
#pragma once

#include "policy/policy.h"

/* Returns -EINVAL if the project contains the home, which could then not be private. */
int view_setup_check_project(const Policy *policy, Diagnostics *diagnostics);

/* Creates the state directory, and the absent directories that the session is to write. Returns false, with a
 * warning, if the state directory cannot be written. */
bool view_setup_create_directories(const Policy *policy, Diagnostics *diagnostics);

/* In a pnpm project, names the store that pnpm uses outside. By itself pnpm would choose another, since it
 * cannot link across mounts, and would then reject the project's node_modules. */
void view_setup_set_pnpm_store(const Policy *policy, Strings *environment);
