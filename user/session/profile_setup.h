/* Creates the directories and files that a session's profiles need. */
#pragma once

#include "policy/settings/profiles.h"

/* Call it as the session's user, before policy_load(). Keeps whatever exists, and ignores errors: a tool
 * reports its own missing state. */
void profile_setup_create_files(const ProfileRequirements *requirements);
