/* Regular expressions in JavaScript's syntax. ^ and $ match at every line. */
#pragma once

#include "base/bytes.h"

typedef struct Regex Regex;

/* If `pattern` is malformed or has no group, returns NULL and sets *ret_error, which the caller frees. */
Regex *regex_new(const char *pattern, char **ret_error);
void regex_free(Regex *regex);
DEFINE_AUTO(Regex *, regex_free)

typedef VEC(Bytes) Captures;

/* Appends each non-empty group 1, pointing into `text`. Returns 0, or -E2BIG if matching takes too long. */
int regex_capture(const Regex *regex, Bytes text, Captures *into);
