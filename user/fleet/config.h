/* The daemon's config: an ordered list of rules, of which the first that selects a workload guards it. */
#pragma once

#include "base/json.h"
#include "policy/paths/glob.h"

/* The const members point into FleetConfig.document. */
typedef struct {
    const char *name;
    char *settings; /* absolute */
    bool audit;
    const char *cgroup;               /* a glob; nullptr if the rule selects pods */
    VEC(Glob) globs;                  /* one for each component of `cgroup` */
    const cJSON *namespaces, *labels; /* a list and an object; nullptr selects any */
    Strings variables;                /* for pods, set by RuleSet: the names that `settings` lists */
} FleetRule;

typedef struct {
    JsonDocument document;
    VEC(FleetRule) rules;
} FleetConfig;

/* Reads `file`, which is the config at the absolute `path` or a copy of it. Sets *ret only on success. */
int config_read(const char *file, const char *path, Diagnostics *diagnostics, FleetConfig *ret);
void config_clear(FleetConfig *config);
#define config_clear_auto config_clear

bool rule_selects_pod(const FleetRule *rule, const char *namespace, const cJSON *labels);
