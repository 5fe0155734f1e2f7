/* One parsed settings file, and the positions of its values. */
#pragma once

#include "base/json.h"
#include "policy/settings/source_location.h"

typedef struct {
    Scope scope;
    const char *path;
    Buffer text; /* as it was read from a file */
    JsonDocument document;
} SettingsFile;

/* Return the location of the value, and of the key, of a `node` in `file`. */
SourceLocation settings_locate(const SettingsFile *file, const cJSON *node);
SourceLocation settings_locate_key(const SettingsFile *file, const cJSON *node);

static inline const cJSON *settings_get(const SettingsFile *file, const char *key)
{
    return json_get(file->document.root, key);
}
