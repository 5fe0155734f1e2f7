/* Reading the settings again while a session runs. */
#pragma once

#include "policy/policy.h"

/* How long after the last change to wait, since saving a file takes several steps. */
#define RELOAD_DEBOUNCE_MS 50

/* Loads the policy of a running session. `loaded_files` and options->snapshots come from the policy in force.
 *
 * A file that is now missing or empty keeps its denies, through its snapshot, and is listed in
 * (*ret)->snapshots.missing_paths. Its allows end after half a second, since an editor empties or removes
 * a file while saving it. If it has no snapshot, or belongs to a fleet's rule, the call fails. */
int policy_reload(const PolicyOptions *options, const Strings *loaded_files, Diagnostics *diagnostics,
                  Policy **ret);

/* Appends the settings files that had content. */
void policy_files_read(const Policy *policy, Strings *into);
/* Appends the paths whose content makes the policy, or none if one is a pipe, which cannot be read twice. */
void policy_inputs(const Policy *policy, Strings *into);
/* Whether one of `loaded_files` may have been removed since a time from policy_get_time_ms(). */
bool policy_files_removed(const Strings *loaded_files, int64_t since);
/* Whether one of `inputs` may have changed since a time from policy_get_time_ms(). */
bool policy_inputs_changed(const Strings *inputs, int64_t since);
