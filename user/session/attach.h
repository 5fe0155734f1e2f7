/* Guards a cgroup whose processes are already running. */
#pragma once

#include "os/cgroup.h"
#include "policy/policy.h"

typedef struct {
    const PolicyOptions *policy; /* from which the policy was loaded */
    bool audit, keep_env;
} AttachOptions;

/* Finds whose settings and home apply to a cgroup that is attached without --user: the one user other than
 * root who has processes in it, else root if root has, else its owner. *ret is the user's name, which the
 * caller frees. It is NULL if that is the default user, or if the cgroup is empty and belongs to root.
 * Fails for several users, and for a user ID without an account. */
int session_find_user(const Cgroup *cgroup, Diagnostics *diagnostics, char **ret);

/* Replaces any policy that the cgroup has. After a failure, nothing has changed. */
int session_attach(const Cgroup *cgroup, const Policy *policy, const AttachOptions *options,
                   Diagnostics *diagnostics);
int session_detach(const Cgroup *cgroup, Diagnostics *diagnostics);
