/* Divides a policy's path rules between the file broker and the mounts. */
#pragma once

#include "os/mountinfo.h"
#include "sandbox/spec.h"

/* Sets *ret to the broker's rules: those of `policy` that are not staged, and the sandbox's own. `previous`
 * has the rules in force, or is nullptr. *ret borrows from `policy`. Clear it after a failure too. */
int sandbox_rules_derive(const SandboxSpec *spec, const Policy *policy, const PathRuleTree *previous,
                         const MountTable *host_mounts, Diagnostics *diagnostics, PathRuleTree *ret);

/* Whether a read rule or a copy can apply in a writable directory or at any depth, where no mount can enforce
 * it reliably. */
bool sandbox_rules_need_brokered_reads(const PathRuleTree *rules, const FileOverrides *overrides);

/* Sets *ret to those of the broker's `rules` that get mounts too. *ret borrows `rules`. If neither the kernel
 * guard nor the broker checks reads, a read rule with "**" is among them: it can only come from a reload. */
int sandbox_rules_select_mounted(const PathRuleTree *rules, bool has_kernel_guard, bool brokers_reads,
                                 Diagnostics *diagnostics, PathRuleTree *ret);
