/* What changes when the profile's agent runs its commands in a sandbox of its own.
 *
 * Claude Code applies the `sandbox` settings to its commands and not to itself, so users deny its own key and
 * its home there. While that sandbox is on, it goes on enforcing those denies, and the agent itself keeps its
 * sentinels and its state. Managed denies always hold. */
#pragma once

#include "policy/settings/settings.h"

/* Whether a profile's agent needs mount namespaces for its sandbox. */
bool agent_sandbox_is_on(const Settings *settings);

/* Whether the agent keeps its sentinel for the variable `name` despite a deny that is not managed. */
bool agent_sandbox_keeps_variable(const Settings *settings, const char *name);

/* Returns the profile whose "ownSandbox.setting" is true in some scope, or NULL. */
const SettingsFile *agent_sandbox_find_profile(const Settings *settings);
