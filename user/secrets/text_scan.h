/* Applies the secret detector to text whose format need not be known. */
#pragma once

#include "base/bytes.h"

/* Unless `names` is NULL, both also append the upper-case variable names to which a secret is assigned. */
bool text_has_secret(Bytes text, Strings *names);
/* False for a file that cannot be read, or is over 1 MiB. */
bool file_has_secret(const char *path, Strings *names);
