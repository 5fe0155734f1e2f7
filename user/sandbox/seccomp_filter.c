#include "sandbox/seccomp_filter.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/fs.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "sandbox/broker_request.h"
#include "sandbox/peer_credentials.h"

DEFINE_AUTO(scmp_filter_ctx, seccomp_release)

/* The kernel ignores the upper half of an int argument, so a filter must too. */
#define INT_IS(index, value) SCMP_CMP(index, SCMP_CMP_MASKED_EQ, UINT32_MAX, value)
#define SOCKET_TYPE_IS(type) SCMP_A1(SCMP_CMP_MASKED_EQ, 0xf, type)

static int add_socket_rules(scmp_filter_ctx filter, bool all_unix_sockets)
{
    TRY(seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(connect), 0));
    TRY(seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(listen), 0));
    static const unsigned PEER_OPTIONS[] = {SO_PEERCRED, SO_PEERPIDFD};
    ARRAY_EACH(option, PEER_OPTIONS)
        TRY(seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(getsockopt), 2, INT_IS(1, SOL_SOCKET),
                             INT_IS(2, *option)));

    /* A network namespace does not confine every family: AF_VSOCK reaches the hypervisor. */
    const uint32_t unsupported = SCMP_ACT_ERRNO(EAFNOSUPPORT);
    TRY(seccomp_rule_add(filter, unsupported, SCMP_SYS(socket), 1, SCMP_A0(SCMP_CMP_GT, AF_NETLINK)));
    if (all_unix_sockets)
        return 0;

    /* A Unix datagram socket can send to any host socket without connect(). SOCK_RAW is one too. */
    static const unsigned DATAGRAM_TYPES[] = {SOCK_DGRAM, SOCK_RAW};
    ARRAY_EACH(type, DATAGRAM_TYPES) {
        TRY(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EACCES), SCMP_SYS(socket), 2,
                             SCMP_A0(SCMP_CMP_EQ, AF_UNIX), SOCKET_TYPE_IS(*type)));
        TRY(seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(socketpair), 2, INT_IS(0, AF_UNIX),
                             SOCKET_TYPE_IS(*type)));
    }
    return 0;
}

/* The flags are in a register, which no other thread can change. O_PATH gives no access. */
static int add_open_rules(scmp_filter_ctx filter, int call, unsigned flags_index, bool brokers_reads)
{
    static const unsigned WRITE_FLAGS[] = {O_WRONLY, O_RDWR, O_CREAT, O_TRUNC};
    if (brokers_reads)
        return seccomp_rule_add(filter, SCMP_ACT_NOTIFY, call, 1,
                                SCMP_CMP(flags_index, SCMP_CMP_MASKED_EQ, O_PATH, 0));
    ARRAY_EACH(flag, WRITE_FLAGS)
        TRY(seccomp_rule_add(filter, SCMP_ACT_NOTIFY, call, 1,
                             SCMP_CMP(flags_index, SCMP_CMP_MASKED_EQ, *flag | O_PATH, *flag)));
    return 0;
}

/* On an overlay that the session mounts, any change copies a file into the upper directory, which can be a
 * protected one. So no change at all may pass the broker, which refuses such overlays. */
static int add_nested_mount_rules(scmp_filter_ctx filter)
{
    static const int OLD_CALLS[] = {SCMP_SYS(utime), SCMP_SYS(utimes), SCMP_SYS(futimesat)};
    static const unsigned long REQUESTS[] = {FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR};
    ARRAY_EACH(call, OLD_CALLS)
        TRY(seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), *call, 0));
    ARRAY_EACH(request, REQUESTS)
        TRY(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EOPNOTSUPP), SCMP_SYS(ioctl), 1, INT_IS(1, *request)));
    return 0;
}

static int add_file_rules(scmp_filter_ctx filter, FilterOptions options)
{
    /* setxattrat(), removexattrat() and file_setattr(), which libseccomp 2.5.4 cannot name. */
    static const int NEW_CALLS[] = {463, 466, 469};
    for (const BrokeredCall *call = BROKERED_CALLS; call->signature; call++) {
        const char *flags = strchr(call->signature, 'f');
        bool is_harmless = call->operation == OPERATION_CHOWN || call->operation == OPERATION_UTIMENS;
        if (call->operation == OPERATION_OPEN && flags)
            TRY(add_open_rules(filter, call->number, (unsigned)(flags - call->signature),
                               options.brokers_reads));
        /* Programs fall back to openat(), as they must on Linux before 5.6. Bubblewrap does not. */
        else if (call->operation == OPERATION_OPEN_HOW && !options.has_nested_mounts)
            TRY(seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), call->number, 0));
        else if (!is_harmless || options.has_nested_mounts)
            TRY(seccomp_rule_add(filter, SCMP_ACT_NOTIFY, call->number, 0));
    }
    ARRAY_EACH(call, NEW_CALLS)
        TRY(seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), *call, 0));
    /* A Landlock domain would not apply to the calls that the broker makes, so a program must not rely on
     * one. */
    TRY(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EOPNOTSUPP), SCMP_SYS(landlock_create_ruleset), 0));
    return options.has_nested_mounts ? add_nested_mount_rules(filter) : 0;
}

static int add_rules(scmp_filter_ctx filter, FilterOptions options)
{
    /* io_uring makes calls that no filter sees, and the kernel's keyrings hold credentials. */
    static const int UNSUPPORTED_CALLS[] = {
        SCMP_SYS(io_uring_setup), SCMP_SYS(io_uring_enter), SCMP_SYS(io_uring_register),
        SCMP_SYS(keyctl),         SCMP_SYS(add_key),        SCMP_SYS(request_key),
    };
    TRY(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS));
    ARRAY_EACH(call, UNSUPPORTED_CALLS)
        TRY(seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), *call, 0));
    TRY(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(ioctl), 1, INT_IS(1, TIOCSTI)));
    TRY(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(ioctl), 1, INT_IS(1, TIOCLINUX)));
    TRY(add_file_rules(filter, options));
    return add_socket_rules(filter, options.allows_all_unix_sockets);
}

int filter_install(FilterOptions options)
{
    AUTO(seccomp_release) scmp_filter_ctx filter = check_alloc(seccomp_init(SCMP_ACT_ALLOW));
    TRY(add_rules(filter, options));

    /* libseccomp 2.5 cannot ask for WAIT_KILLABLE_RECV. Without it, a signal would restart a connect()
     * that the broker has made already. */
    struct sock_filter code[512];
    AUTO(close) int file = negative_errno(memfd_create("filter", MFD_CLOEXEC));
    TRY(file);
    TRY(seccomp_export_bpf(filter, file));
    int size = negative_errno(pread(file, code, sizeof(code), 0));
    TRY(size);
    struct sock_fprog program = {.len = (unsigned short)((size_t)size / sizeof(code[0])), .filter = code};
    return negative_errno(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                                  SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV |
                                      SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                                  &program));
}
