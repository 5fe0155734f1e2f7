/* The standard preset: the settings files in policy/, and the rules that they cannot express. */
#pragma once

#include "policy/policy.h"

#define PRESET_NAME "the standard preset"
/* The source of the further stores that are denied where the session has no private home. */
#define PRESET_OPEN_HOME_NAME "the standard preset for an open home"
#define PRESET_SOURCE ((SourceLocation){.scope = SCOPE_PRESET, .file = PRESET_NAME})

/* Appends the preset's files to *settings, unless a trusted scope turns it off. */
int preset_apply(Policy *policy, Settings *settings, bool guards_agent_process, Diagnostics *diagnostics);
/* Appends the absolute paths that the preset would deny in `home`. */
void preset_list_stores(const char *home, Strings *into);
