/* Keeps an agent's own files readable while its sandbox is on. policy/agent_sandbox.h gives the reason. */
#pragma once

#include "policy/policy.h"

/* Lets the agent read its state directory and its program. */
int agent_sandbox_allow_state(Policy *policy, const Settings *settings, Diagnostics *diagnostics);
/* Lets the agent read the redacted copies of its sign-in and state files. Needs config_files_finish(). */
int agent_sandbox_allow_copies(Policy *policy, const Settings *settings, Diagnostics *diagnostics);
