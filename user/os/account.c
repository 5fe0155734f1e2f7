#include "os/account.h"

#include <grp.h>

int set_effective_user(const char *user, Diagnostics *diagnostics, Account *ret)
{
    const struct passwd *entry = nullptr;
    TRY(account_find(user, diagnostics, &entry));
    *ret = (Account){.uid = entry ? entry->pw_uid : geteuid(), .was_root = geteuid() == 0};
    if (!entry || entry->pw_uid == 0)
        return 0;
    if (setenv("HOME", entry->pw_dir, 1) < 0 || setenv("USER", entry->pw_name, 1) < 0 ||
        setenv("LOGNAME", entry->pw_name, 1) < 0)
        out_of_memory();
    gid_t gid = entry->pw_gid;
    AUTO(free) char *name = xstrdup(entry->pw_name);
    if (initgroups(name, gid) < 0 || setgid(gid) < 0 || seteuid(ret->uid) < 0)
        return diagnostics_set_errno(diagnostics, negative_errno(-1), "cannot become %s", name);
    return 0;
}

int account_regain_root(Account account, const char *purpose, Diagnostics *diagnostics)
{
    if (!account.was_root || seteuid(0) < 0)
        return diagnostics_set_error(diagnostics, -EPERM, "%s needs the kernel guard, and so root", purpose);
    return 0;
}

int drop_privileges(Account account)
{
    return negative_errno(setresuid(account.uid, account.uid, account.uid));
}

int account_find(const char *user, Diagnostics *diagnostics, const struct passwd **ret)
{
    if (user && geteuid() != 0)
        return diagnostics_set_error(diagnostics, -EINVAL, "--user is for root");
    if (!user && geteuid() == 0)
        user = getenv("SUDO_USER");
    *ret = user ? getpwnam(user) : NULL;
    if (user && !*ret)
        return diagnostics_set_error(diagnostics, -EINVAL, "there is no user \"%s\"; name one with --user",
                                     user);
    return 0;
}
