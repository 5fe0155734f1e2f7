/* Heuristics that distinguish a secret from a setting, by its name and the shape of its value. */
#pragma once

#include "base/bytes.h"

/* Whether `value` as a whole is a secret because of `name`. The weaker the evidence of the name, the more
 * the value must look generated. */
bool detector_is_named_secret(Bytes name, Bytes value);

/* Whether a key or variable of this name usually holds a secret: true for API_TOKEN, false for
 * API_TOKEN_FILE. */
bool detector_is_secret_name(Bytes name);
/* False for a value that is short, a path, a number or a placeholder. */
bool detector_can_be_secret(Bytes value);
/* Whether it is empty, a reference such as $NAME, or an example such as "your-token". */
bool detector_is_placeholder(Bytes value);
/* Whether it starts like the tokens of a known issuer, or is a JWT. */
bool detector_is_token(Bytes value);
/* Whether it is long, and mixes digits and cases as random text does and words do not. */
bool detector_looks_generated(Bytes value);
bool detector_is_url(Bytes value);
bool detector_has_private_key(Bytes text);
