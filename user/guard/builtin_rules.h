/* Derives what the kernel guard enforces for a session: the policy's path rules, those that only the guard
 * needs, and the session's flags. */
#pragma once

#include "guard/rule_codec.h"
#include "guard/session_record.h"

/* Uses the kind, audit, proxy and events_file of `record`. `policy` must outlive *ret, which the caller
 * clears after a failure too. */
int builtin_rules_derive(const Policy *policy, const Record *record, Diagnostics *diagnostics,
                         GuardRules *ret);
