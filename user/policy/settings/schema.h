/* Checks a settings file's keys and types, so that the merge can rely on them. */
#pragma once

#include "policy/settings/settings_file.h"

/* Returns -EINVAL for a wrong type, or an unknown key that may be a misspelt restriction. */
int schema_check(const SettingsFile *file, Diagnostics *diagnostics);
/* Appends a line for each key that is accepted and has no effect. */
void schema_list_unused(const SettingsFile *file, Strings *into);
