#include "policy/settings/source_location.h"

const char *scope_name(Scope scope)
{
    static const char *const NAMES[] = {"managed", "flag",    "local",  "project",
                                        "user",    "profile", "preset", "built-in"};
    return NAMES[scope];
}

char *source_text(SourceLocation source)
{
    return source.line > 0 ? xasprintf("%s:%u", source.file, source.line) : xstrdup(source.file);
}

char *source_prefix_message(SourceLocation source, char *message)
{
    AUTO(free) char *owned = message;
    if (source.line == 0)
        return xasprintf("%s: %s", source.file, owned);
    return xasprintf("%s:%u:%u: %s", source.file, source.line, source.column, owned);
}

int source_set_error(Diagnostics *diagnostics, SourceLocation source, char *message)
{
    AUTO(free) char *located = source_prefix_message(source, message);
    return diagnostics_set_error(diagnostics, -EINVAL, "%s", located);
}
