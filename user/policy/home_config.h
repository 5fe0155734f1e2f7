/* The config files that a private home shows, as copies without secrets. */
#pragma once

#include "policy/home_table.h"
#include "policy/policy.h"

/* Adds to policy->config_files the existing files of `table`, and those that the user's git config names.
 * Call it before shell_includes_add(), and before any file of the project is in that list. */
void home_config_add_files(Policy *policy, const HomeTable *table);
/* Adds the existing files that `formats`, a "config" object of the table, names below `directory`. */
void home_config_add_matches(Policy *policy, const char *directory, const cJSON *formats);

/* Adds each config file with is_user_config to policy->home_paths. Needs config_files_finish(). */
void home_config_show_files(Policy *policy);
