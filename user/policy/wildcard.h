/* The wildcard patterns of the embedded tables in policy/, compiled to regular expressions.
 *
 *   *        any text without the separator
 *   **       any text
 *   {a,b}    one of the alternatives, which can be empty or nested
 *   ${name}  the pattern that the table's "definitions" object gives for name
 *
 * Matching ignores case. */
#pragma once

#include "base/json.h"
#include "base/regex.h"

/* Appends the regular expression for `pattern` to *out. `definitions` can be NULL if it uses none. */
void wildcard_translate(Bytes pattern, char separator, const cJSON *definitions, Buffer *out);

/* Appends to *patterns each pattern without braces or definitions that `pattern` stands for. */
void wildcard_expand(const char *pattern, const cJSON *definitions, Strings *patterns);

/* Compiles `expression` so that it must match a whole text. Aborts if it is malformed. */
Regex *wildcard_compile_expression(const char *expression);

/* Compiles a JSON array of patterns, in which "." is the separator, into one expression. */
Regex *wildcard_compile_hosts(const cJSON *patterns, const cJSON *definitions);

/* Returns 1 if `regex` matches the non-empty `text`, 0 if not, or -E2BIG if matching takes too long. */
int wildcard_match(const Regex *regex, Bytes text);
