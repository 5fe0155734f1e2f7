/* Binds each cgroup and pod to the first rule that selects it, and releases the others. */
#pragma once

#include "fleet/rule_set.h"
#include "kubernetes/object_cache.h"
#include "os/cgroup.h"

/* The owner sets the first three fields, and zeroes the rest. */
typedef struct {
    Cgroup root;
    const char *own_pod_uid; /* nullptr unless the daemon runs in a pod, which is never guarded */
    int inotify_fd;          /* readable when a cgroup has been created */
    Map applied_hashes;      /* by cgroup ID: a hash of its record; never 0 for one that the last pass kept */
    Map reported_variables;  /* by cgroup ID and name: those that an event has reported as exposed */
    size_t guarded_count, unidentified_count, exposed_count;
    char *last_error; /* of the last pass */
} Reconciler;

/* Runs one pass. Returns -EAGAIN if the pin lock is busy. A pass that fails releases no cgroup; run it again.
 * A cgroup that cannot be bound only sets `last_error`. */
int reconcile_cgroups(Reconciler *reconciler, const RuleSet *rules, const ObjectCache *pods);
/* Call it first: the default policy for unidentified pods can deny the daemon its own files. */
void reconciler_release_own_pod(Reconciler *reconciler);
