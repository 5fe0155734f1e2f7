/* Lexical operations on paths. None accesses the file system. */
#pragma once

#include "base/bytes.h"

/* Resolves `path` against the absolute `base`, without ".", ".." or extra slashes. The caller frees it. */
char *path_join(const char *base, const char *path);

/* Returns the part of `path` below `directory` ("" for itself), or NULL if it is not below it. */
const char *path_strip_prefix(const char *path, const char *directory);

/* Moves *rest past its next component and returns it; the result is empty at the end. */
Bytes path_next(Bytes *rest);

/* Appends the component `name` to the absolute path in *path. */
void path_push(Buffer *path, Bytes name);
