/* The file system calls that go to the broker, and their arguments in one form. */
#pragma once

#include "sandbox/caller.h"

typedef enum {
    OPERATION_OPEN,
    OPERATION_OPEN_HOW, /* openat2() */
    OPERATION_CHDIR,
    OPERATION_MKDIR,
    OPERATION_MKNOD,
    OPERATION_SYMLINK,
    OPERATION_LINK,
    OPERATION_UNLINK,
    OPERATION_RENAME,
    /* The operations from here on change attributes. */
    OPERATION_TRUNCATE,
    OPERATION_CHMOD,
    OPERATION_SETXATTR,
    OPERATION_REMOVEXATTR,
    OPERATION_CHOWN,
    OPERATION_UTIMENS,
} Operation;

typedef struct {
    int number; /* negative if this architecture lacks the call */
    Operation operation;
    /* A letter for each argument. d and p: a directory and a path; D and P: those of the new name; F: a
     * descriptor in place of both; f: flags; v: the first of the operation's other values; -: another. */
    const char *signature;
    int flags; /* that the call implies */
} BrokeredCall;

/* Ends with an entry whose signature is nullptr. */
extern const BrokeredCall BROKERED_CALLS[];

typedef struct {
    int directory;      /* a descriptor number of the caller, or AT_FDCWD */
    bool is_descriptor; /* `directory` is the file itself */
    char path[PATH_MAX];
} PathArgument;

typedef struct {
    Operation operation;
    PathArgument from, to;
    int flags;
    size_t value_index; /* of the system call's argument that is marked v */
    mode_t mode;        /* that argument, or the mode of openat2() */
    uint64_t resolve;   /* RESOLVE_* flags of openat2() */
} Request;

/* Copies the arguments out of the caller's memory, so that it cannot change them any more. */
int request_decode(const Caller *caller, Request *ret);
