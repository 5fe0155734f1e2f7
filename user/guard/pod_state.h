/* The files that the daemon and credguard-runc share: each rule's settings, and the names of the variables
 * that a pod's containers received unmasked. `pod` is the ID of the pod's cgroup. */
#pragma once

#include "base/bytes.h"

/* The caller frees the result. */
char *pod_state_settings_path(const char *rule);
int pod_state_put_settings(const char *rule, Bytes text);
/* Replaces the names of `container`. */
int pod_state_put_names(uint64_t pod, const char *container, const Strings *names);
/* Appends the names of all of the pod's containers. */
void pod_state_read_names(uint64_t pod, Strings *into);
/* Removes the files of a pod or of a rule. */
void pod_state_forget(uint64_t id);
