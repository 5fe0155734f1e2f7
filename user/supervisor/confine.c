#include "supervisor/confine.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/bytes.h"
#include "os/privileges.h"
#include "proxy/transport/tls.h"

DEFINE_AUTO(scmp_filter_ctx, seccomp_release)

static int allow_reading(int ruleset, const char *path)
{
    struct stat status;
    AUTO(close) int fd = open(path, O_PATH | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0)
        return 0;
    struct landlock_path_beneath_attr rule = {.allowed_access =
                                                  LANDLOCK_ACCESS_FS_READ_FILE |
                                                  (S_ISDIR(status.st_mode) ? LANDLOCK_ACCESS_FS_READ_DIR : 0),
                                              .parent_fd = fd};
    /* A pipe takes no rule, and needs none. */
    int r = negative_errno(syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0));
    return r == -EBADFD ? 0 : r;
}

static int restrict_files(void)
{
    /* Name resolution reads its settings and loads its modules from these. */
    static const char *const SYSTEM[] = {
        "/etc",
        "/usr",
        "/lib",
        "/lib64",
        "/run/systemd/resolve",
        "/run/resolvconf",
        "/run/NetworkManager",
        "/etc/resolv.conf",
        "/etc/hosts",
        "/nix/store",
        "/gnu/store",
        "/var/lib/ca-certificates",
    };
    struct landlock_ruleset_attr handled = {.handled_access_fs = (LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1};
    AUTO(close)
    int ruleset = negative_errno(syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0));
    /* This is a second line of defence, and no listed protection rests on it. */
    if (ruleset == -ENOSYS || ruleset == -EOPNOTSUPP)
        return 0;
    TRY(ruleset);
    ARRAY_EACH(path, SYSTEM)
        TRY(allow_reading(ruleset, *path));
    TRY(allow_reading(ruleset, tls_roots_file()));
    for (Bytes rest = bytes_from_string(tls_roots_directories()); rest.len > 0;) {
        AUTO(free) char *directory = bytes_copy(bytes_split_next(&rest, ':'));
        TRY(allow_reading(ruleset, directory));
    }
    return negative_errno(syscall(SYS_landlock_restrict_self, ruleset, 0));
}

static int restrict_calls(void)
{
    static const int REFUSED[] = {
        SCMP_SYS(execve),           SCMP_SYS(execveat),    SCMP_SYS(ptrace),
        SCMP_SYS(process_vm_readv), SCMP_SYS(pidfd_getfd), SCMP_SYS(process_vm_writev),
        SCMP_SYS(unshare),          SCMP_SYS(setns),       SCMP_SYS(io_uring_setup),
        SCMP_SYS(keyctl),           SCMP_SYS(truncate),    SCMP_SYS(bpf),
    };
    AUTO(seccomp_release) scmp_filter_ctx filter = check_alloc(seccomp_init(SCMP_ACT_ALLOW));
    ARRAY_EACH(call, REFUSED)
        TRY(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), *call, 0));
    TRY(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(ioctl), 1,
                         SCMP_A1(SCMP_CMP_MASKED_EQ, UINT32_MAX, TIOCSTI)));
    TRY(seccomp_attr_set(filter, SCMP_FLTATR_CTL_SSB, 1));
    return seccomp_load(filter);
}

int confine_supervisor(Diagnostics *diagnostics)
{
    TRY_OR(diagnostics, identity_drop_capabilities(), "cannot drop capabilities");
    TRY_OR(diagnostics, restrict_files(), "cannot confine the supervisor with Landlock");
    TRY_OR(diagnostics, restrict_calls(), "cannot confine the supervisor with seccomp");
    return 0;
}
