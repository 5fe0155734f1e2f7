/* The part of the mount plan that follows the SessionView. Only mount_plan.c calls it. */
#pragma once

#include "sandbox/mount_decision.h"

/* Sets hiding_root, has_required_below and has_state_below in *decision, whose match is for `path`. */
void view_plan_locate(const MountPlan *plan, const char *path, int type, MountDecision *decision);

/* Returns whether the view decides about `path`, and then sets *ret. `has_override` says that the rules allow
 * decision->override to be mounted. Can set decision->needs_loaded_deny. */
bool view_plan_choose_action(const MountPlan *plan, const char *path, int type, bool has_override,
                             MountDecision *decision, MountAction *ret);
