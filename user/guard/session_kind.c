#include "guard/session_kind.h"

const SessionKindProperties SESSION_KINDS[SESSION_KIND_COUNT] = {
    [SESSION_KIND_ATTACH] = {.is_reloaded_by_daemon = true, .can_start_supervisor = true},
    [SESSION_KIND_RUN] = {.is_run = true, .is_reloaded_by_daemon = true},
    [SESSION_KIND_USER_RUN] = {.is_run = true},
    [SESSION_KIND_CONTAINER] = {.workload = WORKLOAD_PODS},
    [SESSION_KIND_HOST_RULE] = {.workload = WORKLOAD_HOST, .is_rule = true, .is_reloaded_by_daemon = true},
    [SESSION_KIND_POD_RULE] = {.workload = WORKLOAD_PODS, .is_rule = true},
    [SESSION_KIND_POD_DEFAULT] = {.workload = WORKLOAD_PODS, .is_rule = true},
    [SESSION_KIND_MEMBER] = {},
};
