/* The daemon's config and the settings files that it names decide which workloads are guarded, so no session
 * may change them. The daemon publishes their paths, and every policy write-protects them. */
#pragma once

#include "policy/paths/rule_tree.h"

/* Absolute paths, each followed by a NUL. Readable by every user. A session reloads when it changes. */
#define FLEET_FILES_LIST "/run/credguard/fleet-files"
#define FLEET_FILES_MAX_BYTES (16 * MIB)

/* Adds a write deny for each listed path, and for the default config directory. */
int fleet_files_protect(PathRuleTree *paths, Diagnostics *diagnostics);
