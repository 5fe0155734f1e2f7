/* A new home, project and managed directory for each test. In JSON here, ' stands for ". */
#pragma once

#include <criterion/criterion.h>

#include "policy/policy.h"

void fixture_start(void);
void fixture_end(void);
#define POLICY_SUITE(name) TestSuite(name, .init = fixture_start, .fini = fixture_end)

/* Returns an absolute path that the fixture owns. "~/" is the home; a relative path is in the project. */
const char *at(const char *path);
/* Creates or replaces the file, and creates its parent directories. */
void put(const char *path, const char *text);
/* Writes a scope's file, with `members` inside its "sandbox" object. */
void given(Scope scope, const char *members);

extern Diagnostics test_diagnostics;
/* Asserts that policy_load() succeeds. The result is valid until the next load. */
const Policy *loaded(void);
/* Asserts that policy_load() fails, and returns its error message. */
const char *get_load_error(void);
bool has_warning(const char *fragment);

Access get_access(const Policy *tested_policy, const char *path);
Host parse_host(const char *text);

#define ASSERT_CONTAINS(text, fragment) \
    cr_assert_not_null(strstr(text, fragment), "no \"%s\" in \"%s\"", fragment, text)
