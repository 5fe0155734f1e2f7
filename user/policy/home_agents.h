/* The state directory of a profile's agent. Under every preset, a session has the project's own there, and in
 * it the user's instructions and settings, read-only. */
#pragma once

#include "policy/policy.h"
#include "policy/settings/settings.h"

typedef struct {
    char *path;         /* as the agent names it */
    char *real_path;    /* without symbolic links, if it exists */
    char *storage_name; /* of the project's own, relative to the private home */
} AgentDirectory;

/* Finds the directory that `variable`, which can be nullptr, names, or else `default_path` in the home. */
void home_agents_locate(const BaseDirectories *directories, const char *variable, const char *default_path,
                        AgentDirectory *ret);
void agent_directory_clear(AgentDirectory *directory);
#define agent_directory_clear_auto agent_directory_clear

/* Adds to policy->home_paths what the "state.show" of each profile in `settings` names, and the targets of
 * the symbolic links directly in those directories. */
void home_agents_show_files(Policy *policy, const Settings *settings);
/* Makes each profile's state directory private. Needs session_view_init(). */
void home_agents_add_directories(Policy *policy, const Settings *settings);
