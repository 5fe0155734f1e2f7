/* Merges every scope's path rules: credentials.files, filesystem, and Read() and Edit() permissions. */
#pragma once

#include "policy/paths/rule_tree.h"
#include "policy/settings/settings.h"

int filesystem_merge(const Settings *settings, const BaseDirectories *directories, PathRuleTree *paths,
                     Diagnostics *diagnostics);
