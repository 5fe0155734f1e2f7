#include "sandbox/broker_request.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <seccomp.h>

static constexpr int FCHMODAT2_NUMBER = 452; /* the same on every architecture; libseccomp 2.5.4 lacks it */

#define CALL(name, kind, ...) \
    {.number = SCMP_SYS(name), .operation = OPERATION_##kind, .signature = __VA_ARGS__}

const BrokeredCall BROKERED_CALLS[] = {
    CALL(openat, OPEN, "dpfv"),
    CALL(open, OPEN, "pfv"),
    CALL(creat, OPEN, "pv", .flags = O_WRONLY | O_CREAT | O_TRUNC),
    CALL(openat2, OPEN_HOW, "dpv"),
    CALL(chdir, CHDIR, "p"),
    CALL(mkdirat, MKDIR, "dpv"),
    CALL(mkdir, MKDIR, "pv"),
    CALL(mknodat, MKNOD, "dpv"),
    CALL(mknod, MKNOD, "pv"),
    CALL(symlinkat, SYMLINK, "vdp"),
    CALL(symlink, SYMLINK, "vp"),
    CALL(linkat, LINK, "dpDPf"),
    CALL(link, LINK, "pP"),
    CALL(unlinkat, UNLINK, "dpf"),
    CALL(unlink, UNLINK, "p"),
    CALL(rmdir, UNLINK, "p", .flags = AT_REMOVEDIR),
    CALL(renameat2, RENAME, "dpDPf"),
    CALL(renameat, RENAME, "dpDP"),
    CALL(rename, RENAME, "pP"),
    CALL(truncate, TRUNCATE, "pv"),
    CALL(fchmodat, CHMOD, "dpv"),
    CALL(chmod, CHMOD, "pv"),
    CALL(fchmod, CHMOD, "Fv"),
    {.number = FCHMODAT2_NUMBER, .operation = OPERATION_CHMOD, .signature = "dpvf"},
    CALL(setxattr, SETXATTR, "pv"),
    CALL(lsetxattr, SETXATTR, "pv", .flags = AT_SYMLINK_NOFOLLOW),
    CALL(fsetxattr, SETXATTR, "Fv"),
    CALL(removexattr, REMOVEXATTR, "pv"),
    CALL(lremovexattr, REMOVEXATTR, "pv", .flags = AT_SYMLINK_NOFOLLOW),
    CALL(fremovexattr, REMOVEXATTR, "Fv"),
    CALL(fchownat, CHOWN, "dpv-f"),
    CALL(chown, CHOWN, "pv"),
    CALL(lchown, CHOWN, "pv", .flags = AT_SYMLINK_NOFOLLOW),
    CALL(fchown, CHOWN, "Fv"),
    CALL(utimensat, UTIMENS, "dpvf"),
    {},
};

static int read_open_how(const Caller *caller, Request *request)
{
    struct open_how how;
    if (caller->call.data.args[request->value_index + 1] != sizeof(how))
        return -EINVAL;
    TRY(caller_read(caller, request->value_index, &how, sizeof(how)));
    if (how.flags > INT_MAX || how.mode & ~07777ULL || (how.mode && !(how.flags & (O_CREAT | __O_TMPFILE))))
        return -EINVAL;
    request->flags = (int)how.flags;
    request->mode = (mode_t)how.mode;
    request->resolve = how.resolve;
    return 0;
}

static int decode_argument(const Caller *caller, size_t index, char letter, Request *request)
{
    uint64_t value = caller->call.data.args[index];
    PathArgument *argument = letter == 'D' || letter == 'P' ? &request->to : &request->from;
    switch (letter) {
    case 'F':
        argument->is_descriptor = true;
        [[fallthrough]];
    case 'd':
    case 'D':
        argument->directory = (int)value;
        return 0;
    case 'p':
    case 'P':
        /* futimens() is utimensat() without a path. */
        argument->is_descriptor =
            !value && request->operation == OPERATION_UTIMENS && argument->directory != AT_FDCWD;
        return argument->is_descriptor ? 0 : caller_read_path(caller, index, argument->path);
    case 'f':
        request->flags = (int)value;
        return 0;
    case 'v':
        request->value_index = index;
        request->mode = (mode_t)value;
        return 0;
    default:
        return 0;
    }
}

static void init_argument(PathArgument *argument)
{
    argument->directory = AT_FDCWD;
    argument->is_descriptor = false;
    argument->path[0] = '\0';
}

int request_decode(const Caller *caller, Request *ret)
{
    const BrokeredCall *call = BROKERED_CALLS;
    while (call->signature && call->number != caller->call.data.nr)
        call++;
    if (!call->signature)
        return -ENOSYS;
    /* Field by field, since zeroing the two paths would cost more than the rest. */
    ret->operation = call->operation;
    ret->flags = call->flags;
    ret->value_index = ret->resolve = ret->mode = 0;
    init_argument(&ret->from);
    init_argument(&ret->to);
    for (size_t index = 0; call->signature[index]; index++)
        TRY(decode_argument(caller, index, call->signature[index], ret));
    return call->operation == OPERATION_OPEN_HOW ? read_open_how(caller, ret) : 0;
}
