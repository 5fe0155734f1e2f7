/* ID maps and capabilities. Each function returns 0 or -errno. */
#pragma once

#include "base/macro.h"

#define USER_NAMESPACE_PROBLEM "`run` needs unprivileged user namespaces"
#define USER_NAMESPACE_REMEDY \
    "check the sysctls user.max_user_namespaces, kernel.unprivileged_userns_clone and " \
    "kernel.apparmor_restrict_unprivileged_userns"
#define USER_NAMESPACE_HINT USER_NAMESPACE_PROBLEM ": " USER_NAMESPACE_REMEDY

typedef struct {
    uid_t uid;
    gid_t gid;
} Identity;

/* In a new user namespace, maps the UID and GID to themselves. `proc` is a writable /proc. */
int identity_keep(int proc, Identity identity);

/* Drops every capability and sets no_new_privs, so that not even root regains one through an exec. */
int identity_drop_capabilities(void);

/* Sets *ret to the mask of the effective capabilities of `thread`. */
int identity_get_capabilities(pid_t thread, uint64_t *ret);
/* Sets the calling thread's effective capabilities to its permitted ones that are in `mask`. */
int identity_set_capabilities(uint64_t mask);
