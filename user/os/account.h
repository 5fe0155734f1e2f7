/* Root runs a command as the user for whom it acts, and is root only to set up the kernel guard. */
#pragma once

#include <pwd.h>

#include "base/diagnostics.h"

typedef struct {
    uid_t uid;
    bool was_root;
} Account;

/* Finds the user for whom root acts: `user`, or if that is NULL, $SUDO_USER. *ret is getpwnam()'s static
 * result, or NULL if there is no such name to look up. Returns -EINVAL if a non-root caller passes `user`. */
int account_find(const char *user, Diagnostics *diagnostics, const struct passwd **ret);

/* Sets the effective UID, the groups, $HOME, $USER and $LOGNAME to those of account_find()'s user, if any. */
int set_effective_user(const char *user, Diagnostics *diagnostics, Account *ret);
/* Restores the effective UID 0. `purpose` is the subject of the error message, such as "--audit". */
int account_regain_root(Account account, const char *purpose, Diagnostics *diagnostics);
/* Sets the real, effective and saved UID to account.uid, irreversibly. */
int drop_privileges(Account account);
