/* Splits a git config into statements, by the rules of git's own parser. Private to staging/document.c. */
#pragma once

#include "staging/statements.h"

/* Appends to into->statements. `text` holds no NUL. Returns -EBADMSG where git would reject it. */
int git_syntax_parse(Bytes text, Document *into);
