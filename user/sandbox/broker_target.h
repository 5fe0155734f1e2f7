/* Resolves the file that a brokered call is about, with the path by which the rules know it.
 *
 * In a nested mount namespace a bind mount can give a file any path. So each path is checked against
 * the session's own tree, and translated through the mount tables if it leads elsewhere. */
#pragma once

#include "sandbox/target.h"

/* Completes *resolver, whose roots and has_nested_mounts are set. */
int target_resolver_init(TargetResolver *resolver);

/* Returns an error if the last component's directory cannot be reached. For an open that creates nothing, an
 * absent file can be one too. Clear *ret after a failure too. */
int target_resolve(const TargetResolver *resolver, const Caller *caller, const Request *request,
                   const PathArgument *argument, LookupMode mode, Target *ret);
/* Looks target->path up again from `base`, which is the file or directory at its first `base_length` bytes.
 */
int target_rebase(Target *target, int base, size_t base_length);

/* Returns 1 if the caller is in a mount namespace that the session has made, or 0. */
int target_is_caller_nested(const TargetResolver *resolver, const Caller *caller);
