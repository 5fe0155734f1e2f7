/* Decides what happens to a variable that no rule lists. `run`, `doctor` and `explain` all ask here. */
#pragma once

#include "masking/masks.h"

/* Shorter values are too likely to occur by chance. */
constexpr size_t SHORTEST_COPY_IN_VARIABLE = 6;

typedef enum : uint8_t {
    DETECTED_NOTHING,
    DETECTED_PART,  /* such as a URL's password; the rest of the value is a setting */
    DETECTED_WHOLE, /* the variable is unset */
} Detection;

typedef struct {
    Detection detection;
    bool is_enforced;     /* false without the standard preset, and for a name in allowEnvVars */
    const Secret *copied; /* a secret of the store that the value holds a copy of, or NULL */
    bool is_unset;
} VariableOutcome;

/* Adds the secrets that the detector finds in the environment to the store, so that their copies are found.
 * Call it once the store has the listed secrets. */
int unlisted_variables_store(Masks *masks, Diagnostics *diagnostics);

/* Appends the value that the session gets to *out, unless the result says that the variable is unset. */
VariableOutcome unlisted_variable_filter(const Masks *masks, Bytes name, Bytes value, Buffer *out);
