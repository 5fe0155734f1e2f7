/* One component of a path pattern: "*", "?", "[a-z]", "[!a-z]", and "\" before a literal one. */
#pragma once

#include "base/bytes.h"
#include "bpf/include/match.h"

typedef struct {
    struct glob_token tokens[GLOB_MAX_TOKENS];
    size_t len; /* with its GLOB_END */
} Glob;

bool glob_has_wildcard(Bytes component);

#define GLOB_CLASS_ERROR "a [set] cannot contain a class such as [:digit:]; write a range such as [0-9]"

/* Returns -E2BIG past GLOB_MAX_TOKENS, -EILSEQ for a set that is not ASCII, -ERANGE for "[z-a]", and
 * -ENOTSUP for "[[:digit:]]", "[[=a=]]" and "[[.a.]]". */
int glob_compile(Bytes component, Glob *ret);
bool glob_match(const Glob *glob, Bytes name);

/* Convert a literal path to the pattern that matches only it, and back. The caller frees the result. */
char *glob_escape(const char *path);
char *glob_unescape(Bytes pattern);
/* Returns the unescaped path before the first wildcard of an absolute `pattern`. The caller frees it. */
char *glob_fixed_part(const char *pattern);
