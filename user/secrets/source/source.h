/* Where a masked secret's text comes from. masking/ reads every value through this interface. */
#pragma once

#include "base/bytes.h"

typedef struct SecretSource {
    /* Appends the current text to *into, which should be sensitive. Returns -ENOENT if there is none. */
    int (*fetch)(const struct SecretSource *source, Buffer *into);
    const char *name;
    char *const *environment;
    int fd;
} SecretSource;

/* The variable `name` of `environment`, without a final newline. The source borrows both arguments. */
SecretSource secret_source_from_variable(char *const *environment, const char *name);
/* The content of `fd`, up to 8 MiB. An O_PATH descriptor must refer to a regular file. A negative `fd` is the
 * error that fetch() returns. The source borrows it. */
SecretSource secret_source_from_file(int fd);
