/* Decides what is mounted at each path of a session. mount_tree.h performs the mounts. */
#pragma once

#include "sandbox/mount_decision.h"

/* For root, denies writes to the kernel's entries in /proc, which need only UID 0 and no capability. */
int plan_protect_kernel(PathRuleTree *paths, Diagnostics *diagnostics);

/* *plan borrows `paths` and spec->overrides, and is never freed. */
int plan_init(MountPlan *plan, const SandboxSpec *spec, PathRuleTree *paths, Diagnostics *diagnostics);

/* Replaces the policy after a reload. *plan borrows it. */
void plan_set_policy(MountPlan *plan, const Policy *policy);

/* `match` is for `path`, whose DT_* type is `type`. */
void plan_decide(const MountPlan *plan, const char *path, int type, const PathMatch *match,
                 MountDecision *ret);

/* Appends the names directly below `path` that lead to a rule, a required path or an override. */
void plan_list_names(const MountPlan *plan, const char *path, const MountDecision *decision, Strings *into);

/* Whether a denied entry of `directory` could lack a mount, because it is absent or the host replaces it. The
 * session then gets a synthetic directory, with the allowed entries bind-mounted into it. */
bool plan_needs_synthetic_directory(const MountPlan *plan, const char *path, const MountDecision *decision,
                                    int directory);

/* Whether a link's target has an override, so that the link need not be hidden. */
bool mount_plan_leads_to_override(const MountPlan *plan, const char *link);
