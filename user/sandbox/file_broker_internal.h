/* One brokered call, and its handlers. Private to the file broker. */
#pragma once

#include "sandbox/file_broker.h"

typedef struct {
    FileBroker *broker;
    const Caller *caller;
    Request request;
    bool is_locked, is_exclusive; /* about the broker's lock */
} BrokerCall;

/* A handler runs under the shared lock, and returns this to be run again under the exclusive one. That is
 * needed for what is staged, and for a rename that changes which rules apply. No errno has this value. */
static constexpr int NEEDS_EXCLUSIVE_LOCK = -4096;

static inline int broker_call_require_exclusive(const BrokerCall *call)
{
    return call->is_exclusive ? 0 : NEEDS_EXCLUSIVE_LOCK;
}

static inline void broker_call_lock(BrokerCall *call)
{
    (call->is_exclusive ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&call->broker->lock);
    call->is_locked = true;
}

/* For a handler that is about to block. After it, the handler may not use call->broker's state. */
static inline void broker_call_unlock(BrokerCall *call)
{
    if (EXCHANGE(call->is_locked, false))
        pthread_rwlock_unlock(&call->broker->lock);
}

static inline int broker_call_resolve(const BrokerCall *call, const PathArgument *argument, LookupMode mode,
                                      Target *ret)
{
    return target_resolve(&call->broker->resolver, call->caller, &call->request, argument, mode, ret);
}

/* Each returns as CALL_CONTINUE describes, or NEEDS_EXCLUSIVE_LOCK. */
int broker_open(BrokerCall *call);
int broker_create_entry(BrokerCall *call); /* mkdir(), mknod() and symlink() */
int broker_prepare_chdir(BrokerCall *call);
int broker_link(BrokerCall *call);
int broker_unlink(BrokerCall *call);
int broker_rename(BrokerCall *call);
int broker_change_attribute(BrokerCall *call);

/* Returns -EBUSY for a mount point of the caller's own mount namespace, which does not bind PID 1. */
int broker_check_mount_point(const BrokerCall *call, const Target *target);
/* Refuses to remove or rename a name that leads to the project's settings or to a file with a secret. */
int broker_check_removal(const BrokerCall *call, const Target *target);
