#include "sandbox/staged_view.h"

#include <linux/openat2.h>
#include <sys/mman.h>

#include "os/file.h"
#include "sandbox/guard_probe.h"

static int open_override(const FileOverride *override, const struct stat *real)
{
    if (override->is_denied)
        return -EACCES;
    AUTO(close) int file = negative_errno(memfd_create("copy", MFD_CLOEXEC));
    TRY(file);
    TRY(fd_write_all(file, buffer_bytes(&override->content)));
    TRY(negative_errno(fchmod(file, (real->st_mode & 0777) | S_IRUSR | S_IWUSR)));
    return TAKE_FD(file);
}

/* It reads the host's tree, because the session's has the staged copy on top. */
static int open_viewed_file(void *context, const char *path)
{
    const BrokerRules *rules = context;
    struct stat status;
    AUTO(close) int file = open_restricted(AT_FDCWD, path, O_NOFOLLOW, RESOLVE_NO_SYMLINKS);
    TRY(file);
    TRY(negative_errno(fstat(file, &status)));
    if (staging_is_mount_point(&status))
        return -ENOENT;
    if (!broker_rules_allow_read(rules, path) || broker_rules_find_secret(rules, path) == SECRET_SIBLING)
        return -EACCES;
    const FileOverride *override = broker_rules_find_override(rules, path);
    if (override && !S_ISDIR(status.st_mode))
        return open_override(override, &status);
    if (S_ISREG(status.st_mode) && guard_probe_check(rules->guard_probe, file, O_RDONLY) < 0)
        return -EACCES;
    return TAKE_FD(file);
}

StagingView staged_view_get(const BrokerRules *rules)
{
    return (StagingView){.open = open_viewed_file, .context = (void *)rules};
}
