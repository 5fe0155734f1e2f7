#include "policy/fleet_files.h"

#include "os/file.h"

/* The systemd unit reads its config here, so it is protected before any daemon has run. */
#define DEFAULT_DIRECTORY "/etc/credguard"

int fleet_files_protect(PathRuleTree *paths, Diagnostics *diagnostics)
{
    PathRule rule = {.effect = PATH_DENY_WRITE, .pattern = DEFAULT_DIRECTORY, .source = SOURCE_BUILT_IN};
    TRY(rule_tree_add_literal(paths, rule, diagnostics));

    AUTO(buffer_clear) Buffer list = {};
    int r = file_read(FLEET_FILES_LIST, FLEET_FILES_MAX_BYTES, &list);
    /* -EACCES: this process is guarded, and the enclosing session's policy has these rules. */
    if (error_is_absent(r) || r == -EACCES)
        return 0;
    TRY_OR(diagnostics, r, "cannot read " FLEET_FILES_LIST);
    for (Bytes rest = buffer_bytes(&list); rest.len > 0;) {
        rule.pattern = bytes_split_next(&rest, '\0').data;
        TRY(rule_tree_add_literal(paths, rule, diagnostics));
    }
    return 0;
}
