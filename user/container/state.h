/* What credguard-runc keeps of a container, from create to delete. It holds no listed secret.
 *
 *     config.json      the bundle that the real runtime gets
 *     settings.json    those that it started under; absent if the container is not guarded
 *     variables        how its environment differs from the engine's
 *     supervisor       the name and the cgroup that supervisor_stop() takes
 *     trust/           what it sees as SANDBOX_FILES
 */
#pragma once

#include "policy/policy.h"

#define CONTAINERS_DIRECTORY "/run/credguard-runc"

/* `settings` is a path, or nullptr for the preset alone. */
int container_load_policy(const char *settings, Diagnostics *diagnostics, Policy **ret);
/* These take the container's state directory. */
int container_save_list(const char *directory, const char *name, const Strings *list,
                        Diagnostics *diagnostics);
void container_stop_supervisor(const char *directory);
void container_remove(const char *directory);
