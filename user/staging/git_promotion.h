/* Applies the inert part of a session's changes to a git config. It writes no file. */
#pragma once

#include "base/bytes.h"

typedef struct {
    const char *path; /* absolute */
    Bytes base, copy, host;
} ConfigVersions;

/* Appends the new texts of the host's file and of `base`. A key for which the host's values differ from those
 * in `base` is left alone. If no other change remains, `base` becomes `copy`, and so does a host's file that
 * equals `base`. Returns -EBADMSG or -EFBIG if a version cannot be parsed or edited. */
int git_config_promote(const ConfigVersions *versions, Buffer *host_out, Buffer *base_out);
