/* Formats one staged change for a reviewer, whom its author may want to mislead. */
#pragma once

#include "staging/file_tree.h"

/* Returns a copy, which the caller frees, in which control characters, malformed bytes, bidirectional
 * overrides and other invisible characters are escaped as \xNN or \u{N}. Tabs stay if `keeps_tabs`. */
char *change_format_escape(Bytes text, bool keeps_tabs);

/* Appends the lines of a unified diff from `base` to `copy`, with their modes, escaped and without secrets.
 * The absolute `path` selects the format, and `host` tells sentinels from other values. */
void change_format_diff(const char *path, const TreeFile *base, const TreeFile *copy, const TreeFile *host,
                        Strings *into);
