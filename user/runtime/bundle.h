/* The OCI documents that an engine passes to its runtime: config.json, and the process of an exec. */
#pragma once

#include "base/json.h"

#define BUNDLE_MAX_BYTES (16 * MIB)

/* `text` must be followed by a NUL. */
int bundle_parse(const char *name, Bytes text, Diagnostics *diagnostics, JsonDocument *ret);
int bundle_read(const char *path, Diagnostics *diagnostics, JsonDocument *ret);

typedef VEC(char *) StringRefList;
/* Appends pointers into the list `key` ("env" or "args") of `process`, and then nullptr, so wiping a string
 * wipes the document's. Of two variables with one name it keeps the later, as a runtime does. */
int bundle_get_strings(const cJSON *process, const char *key, Diagnostics *diagnostics, StringRefList *into);
/* Replaces the list `key` of `process` with a copy of `list`. */
void bundle_put(cJSON *process, const char *key, const Strings *list);

/* Makes the root path and bind mount sources absolute, if they are relative to the bundle's `directory`. */
int bundle_relocate(cJSON *config, const char *directory, Diagnostics *diagnostics);
/* Adds a read-only bind mount. */
void bundle_add_mount(cJSON *config, const char *source, const char *destination);

typedef struct {
    bool is_sandbox; /* the container that only holds the pod's namespaces */
    const char *container;
    char *cgroup; /* the pod's, which the caller frees; nullptr outside Kubernetes */
} BundlePod;
int bundle_find_pod(const cJSON *config, Diagnostics *diagnostics, BundlePod *ret);
