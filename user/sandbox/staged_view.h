/* What a session may see of the host's files, as the source of a staged entry. */
#pragma once

#include "sandbox/broker_rules.h"
#include "staging/host_files.h"

/* Borrows *rules. It shows an override in place of the host's file, and omits denied files. */
StagingView staged_view_get(const BrokerRules *rules);
