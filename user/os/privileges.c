#include "os/privileges.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "os/file.h"

int identity_keep(int proc, Identity identity)
{
    AUTO(free) char *users = xasprintf("%u %u 1", identity.uid, identity.uid);
    AUTO(free) char *groups = xasprintf("%u %u 1", identity.gid, identity.gid);
    /* The map files of a process that cannot be dumped belong to root. */
    TRY(negative_errno(prctl(PR_SET_DUMPABLE, 1)));
    TRY(file_write_string(proc, "self/setgroups", "deny"));
    TRY(file_write_string(proc, "self/uid_map", users));
    TRY(file_write_string(proc, "self/gid_map", groups));
    return negative_errno(prctl(PR_SET_DUMPABLE, 0));
}

int identity_drop_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};
    TRY(negative_errno(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)));
    return negative_errno(syscall(SYS_capset, &header, none));
}

int identity_get_capabilities(pid_t thread, uint64_t *ret)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3, .pid = thread};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};
    TRY(negative_errno(syscall(SYS_capget, &header, sets)));
    *ret = (uint64_t)sets[1].effective << 32 | sets[0].effective;
    return 0;
}

int identity_set_capabilities(uint64_t mask)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};
    TRY(negative_errno(syscall(SYS_capget, &header, sets)));
    sets[0].effective = sets[0].permitted & (uint32_t)mask;
    sets[1].effective = sets[1].permitted & (uint32_t)(mask >> 32);
    return negative_errno(syscall(SYS_capset, &header, sets));
}
