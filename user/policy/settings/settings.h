/* Finds, reads and checks the settings files of every scope. */
#pragma once

#include "policy/base_directories.h"
#include "policy/settings/settings_file.h"

#define SETTINGS_MAX_BYTES (8 * MIB)

/* The files that exist, highest precedence first. */
typedef VEC(SettingsFile) Settings;

/* Appends the path of every file that was looked for, present or not, to *paths, which owns them. */
int settings_load(const BaseDirectories *directories, const Strings *flag_files, Strings *paths,
                  Diagnostics *diagnostics, Settings *into);
/* Parses and checks `text`, and appends it. `path` is borrowed, and must outlive the policy's rules. */
int settings_add_text(Settings *settings, Scope scope, const char *path, Bytes text,
                      Diagnostics *diagnostics);
void settings_clear(Settings *settings);
#define settings_clear_auto settings_clear

typedef struct {
    const SettingsFile *file;
    const cJSON *value; /* NULL when no scope sets it */
} Setting;

#define SCOPES_MANAGED (1U << SCOPE_MANAGED)
#define SCOPES_TRUSTED (SCOPES_MANAGED | 1U << SCOPE_FLAG | 1U << SCOPE_USER | 1U << SCOPE_PROFILE)

/* Returns `key` from the highest of `scopes`. With `diagnostics`, warns if another scope sets it. */
Setting settings_find(const Settings *settings, const char *key, unsigned scopes, Diagnostics *diagnostics);
bool settings_is_true(const Settings *settings, const char *key, unsigned scopes, Diagnostics *diagnostics);

/* If `entry` is a permission for `tool`, such as "Read(~/.ssh)", sets *ret to its argument, which the caller
 * frees, and returns 1. Otherwise returns 0, or -EINVAL if it is malformed and `deny` is set. */
int settings_parse_permission(const SettingsFile *file, const cJSON *entry, const char *tool, bool deny,
                              Diagnostics *diagnostics, char **ret);

/* Returns the path of a backup that `init --write` makes, which the caller frees. `index` starts at 0. */
char *settings_backup_path(const BaseDirectories *directories, unsigned index);
