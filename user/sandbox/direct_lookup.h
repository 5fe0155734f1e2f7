/* The usual case of a brokered path, in a few system calls: the caller has the session's root, and no link is
 * on the way. The path is made absolute, and both judged and opened as that one string, so no descriptor of
 * the caller's is involved. */
#pragma once

#include "sandbox/target.h"

/* Returns 1 with *ret as target_resolve() sets it, -ENOENT, or 0 if the general lookup is needed. With
 * `needs_name`, an absent last component is no error. */
int direct_lookup(const TargetResolver *resolver, const Caller *caller, const PathArgument *argument,
                  LookupMode mode, bool needs_name, Target *ret);
