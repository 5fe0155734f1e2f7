/* Copies into the private home the directories of small scripts that a tool rewrites, such as pyenv's shims.
 */
#pragma once

#include "policy/policy.h"

/* Updates the copy of each of policy->home_copies that has changed on the host. A failure adds a warning.
 * Call it as the session's user. */
void home_copies_update(const Policy *policy, Diagnostics *diagnostics);
