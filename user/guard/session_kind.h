/* The kinds of session in the kernel guard, and their properties. Audit mode is independent of the kind. */
#pragma once

#include "policy/base_directories.h"

typedef enum : uint8_t {
    SESSION_KIND_ATTACH,      /* `attach` */
    SESSION_KIND_RUN,         /* root's `run` */
    SESSION_KIND_USER_RUN,    /* an unprivileged `run`, through a session worker */
    SESSION_KIND_CONTAINER,   /* a container of credguard-runc, outside Kubernetes */
    SESSION_KIND_HOST_RULE,   /* a fleet rule that selects cgroups */
    SESSION_KIND_POD_RULE,    /* a fleet rule that selects pods */
    SESSION_KIND_POD_DEFAULT, /* the file rules for pods that are not identified yet */
    SESSION_KIND_MEMBER,      /* a cgroup that shares a rule's policy, or a pod that no rule selects */
    SESSION_KIND_COUNT,
} SessionKind;

typedef struct {
    Workload workload;
    bool is_run;                /* `run` created the cgroup, and locks its directory while it needs it */
    bool is_rule;               /* it has no cgroup, and its ID is from shared_policy_id() */
    bool is_reloaded_by_daemon; /* the daemon's session reloader watches its record */
    bool can_start_supervisor;  /* guard_start() and guard_reload() start one if the policy needs it */
} SessionKindProperties;

extern const SessionKindProperties SESSION_KINDS[SESSION_KIND_COUNT];
