/* Reads every settings file, and merges them with the preset and the built-in rules. */
#pragma once

#include "policy/policy.h"

/* The caller frees *ret with policy_free(). Each ignored entry adds a warning to `diagnostics`. */
int policy_load(const PolicyOptions *options, Diagnostics *diagnostics, Policy **ret);
