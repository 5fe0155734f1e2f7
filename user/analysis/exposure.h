/* What `run` does with one path or variable, and why. A Verdict points into the policy. */
#pragma once

#include "masking/masks.h"

typedef enum {
    STATE_EXPOSED,
    STATE_MASKED,
    STATE_DENIED,
} Exposure;

typedef struct {
    Exposure state;
    const char *rule;       /* the deciding rule's pattern, or an explanation */
    SourceLocation source;  /* without a file when no rule decides */
    const Credential *mask; /* NULL unless the state is STATE_MASKED */
} Verdict;
