/* What `run` does with a variable that no rule lists, and why. */
#pragma once

#include "analysis/exposure.h"

/* Sets *ret, and returns whether `value` holds a secret. Call environment_store_denied() first. */
bool get_unlisted_variable_verdict(const Masks *masks, const char *name, Bytes value, Verdict *ret);
