#include "sandbox/file_broker.h"

#include <linux/capability.h>

#include "os/privileges.h"
#include "sandbox/file_broker_internal.h"
#include "sandbox/proc_files.h"

static FileBroker *the_broker;

static int dispatch_call(BrokerCall *call)
{
    switch (call->request.operation) {
    case OPERATION_OPEN:
    case OPERATION_OPEN_HOW:
        return broker_open(call);
    case OPERATION_CHDIR:
        return broker_prepare_chdir(call);
    case OPERATION_MKDIR:
    case OPERATION_MKNOD:
    case OPERATION_SYMLINK:
        return broker_create_entry(call);
    case OPERATION_LINK:
        return broker_link(call);
    case OPERATION_UNLINK:
        return broker_unlink(call);
    case OPERATION_RENAME:
        return broker_rename(call);
    default:
        return broker_change_attribute(call);
    }
}

static int run_call(BrokerCall *call, bool is_exclusive)
{
    call->is_exclusive = is_exclusive;
    broker_call_lock(call);
    int r = dispatch_call(call);
    broker_call_unlock(call);
    return r;
}

int file_broker_handle(const Caller *caller)
{
    constexpr uint64_t FILE_CAPABILITIES =
        1U << CAP_DAC_OVERRIDE | 1U << CAP_DAC_READ_SEARCH | 1U << CAP_FOWNER;
    uint64_t capabilities;
    TRY(identity_get_capabilities((pid_t)caller->call.pid, &capabilities));
    thread_use_capabilities((capabilities & FILE_CAPABILITIES) | 1U << CAP_SYS_PTRACE);

    BrokerCall call;
    call.broker = the_broker;
    call.caller = caller;
    TRY(request_decode(caller, &call.request));
    int r = run_call(&call, /* is_exclusive= */ false);
    return r == NEEDS_EXCLUSIVE_LOCK ? run_call(&call, /* is_exclusive= */ true) : r;
}

int file_broker_start(FileBroker *broker)
{
    the_broker = broker;
    /* A stream of ordinary calls must not hold off the main loop. */
    broker->lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    broker->writers_lock = broker->lock;
    TRY(proc_files_open());
    return target_resolver_init(&broker->resolver);
}
