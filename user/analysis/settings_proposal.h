/* The settings that `init` and `suggest` propose. A proposal is a JSON object in the settings format. */
#pragma once

#include "analysis/inventory.h"
#include "events/event.h"

/* Adds a deny for each exposed credential, and a warning that lists the profiles that apply. */
void proposal_protect(const Policy *policy, const Inventory *inventory, cJSON *proposal,
                      Diagnostics *diagnostics);
/* Adds an allow for what `event` reports, or a warning if that would expose a credential. */
void proposal_allow(const Masks *masks, const Event *event, cJSON *proposal, Diagnostics *diagnostics);

/* Merges `proposal` into the user's settings file, after a backup. Reports what it wrote as warnings. */
int proposal_save(const BaseDirectories *directories, const cJSON *proposal, Diagnostics *diagnostics);

/* Appends a copy of `item` unless `list` has an equal one. Returns whether it did. */
bool list_add_unique(cJSON *list, const cJSON *item);
