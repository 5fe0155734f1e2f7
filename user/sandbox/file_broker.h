/* Makes the session's file system calls in PID 1, on descriptors that it has resolved itself, so that nothing
 * can change between the check and the call. A mount cannot protect a name in a writable directory: the name
 * can be absent, and the kernel detaches the mount when the host replaces the file.
 *
 * Each call that creates, changes or removes a file comes here. Opens for reading do too, if a read rule
 * needs that and there is no kernel guard. */
#pragma once

#include <pthread.h>

#include "sandbox/private_mounts.h"
#include "sandbox/staged_mounts.h"

typedef struct {
    char *path;
    int fd;
    ino_t inode;
} RememberedFile;

typedef VEC(RememberedFile) RememberedFiles;

typedef struct {
    /* Shared for a call that changes no rule's reach. The main loop holds it exclusively while it updates
     * the rules, the overrides or the mounts. */
    pthread_rwlock_t lock;
    /* Shared while the broker has a file open for writing that the session has already received. */
    pthread_rwlock_t writers_lock;
    TargetResolver resolver;
    BrokerRules rules;
    StagedMounts staged;
    const PrivateMounts *private_mounts;
    bool are_reads_checked;                         /* by this broker, or by the kernel guard */
    RememberedFiles temporary_files, removed_files; /* see staged_calls.h */
} FileBroker;

/* Call once, before file_broker_handle(). The caller sets the members from `resolver` to `are_reads_checked`
 * as their types describe, and *broker must stay valid. */
int file_broker_start(FileBroker *broker);
/* Handles any call of BROKERED_CALLS. Thread-safe; it can block. See CALL_CONTINUE for the result. */
int file_broker_handle(const Caller *caller);
