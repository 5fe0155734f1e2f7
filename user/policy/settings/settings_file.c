#include "policy/settings/settings_file.h"

static SourceLocation make_location(const SettingsFile *file, JsonPosition position)
{
    SourceLocation source = {.scope = file->scope, .file = file->path};
    if (file->scope < SCOPE_PROFILE) { /* the user cannot open an embedded file at a line */
        source.line = position.line;
        source.column = position.column;
    }
    return source;
}

SourceLocation settings_locate(const SettingsFile *file, const cJSON *node)
{
    return make_location(file, json_get_location(&file->document, node).value);
}

SourceLocation settings_locate_key(const SettingsFile *file, const cJSON *node)
{
    return make_location(file, json_get_location(&file->document, node).key);
}
