/* The encoding in which an unprivileged `run` sends its rules to the daemon: two bytes of flags, and for each
 * rule its effect, scope and line, and then its pattern, `via` and source file, each with a NUL. */
#pragma once

#include "policy/paths/rule_tree.h"

typedef struct {
    PathRuleTree paths;
    uint16_t flags; /* SESSION_* */
} GuardRules;

static inline void guard_rules_clear_auto(GuardRules *guard_rules)
{
    rule_tree_clear(&guard_rules->paths);
}

int rule_codec_write(const GuardRules *rules, Diagnostics *diagnostics, Buffer *into);
/* `text` is untrusted, and must outlive *ret, which the caller clears after a failure too. */
int rule_codec_read(Bytes text, Diagnostics *diagnostics, GuardRules *ret);
