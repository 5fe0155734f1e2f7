/* Finds the settings of a new container. A bundle has no labels, so the daemon selects a pod's rule. */
#pragma once

#include "guard/session_record.h"
#include "runtime/arguments.h"
#include "runtime/bundle.h"

#define CONTAINER_SETTINGS "/etc/credguard/containers.json"

typedef struct {
    bool enforced;
    char *settings; /* nullptr for the preset alone */
    Record pod;     /* its `id` is 0 outside Kubernetes */
    const char *container;
} PolicyLookup;

/* `config` is the bundle's config.json. For a pod, waits up to a minute until the daemon has identified it.
 */
int policy_lookup_run(const RuntimeArguments *call, const cJSON *config, Diagnostics *diagnostics,
                      PolicyLookup *ret);
