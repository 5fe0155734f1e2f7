/* The metrics of a fleet, in Prometheus text format. */
#pragma once

#include "fleet/reconciler.h"

void metrics_write(const RuleSet *rules, const Reconciler *reconciler, const ObjectCache *pods, bool ready,
                   Buffer *out);
