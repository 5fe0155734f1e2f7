/* The file that a brokered call is about. broker_target.h and direct_lookup.h find it. */
#pragma once

#include <sys/stat.h>

#include "os/mountinfo.h"
#include "sandbox/broker_request.h"
#include "sandbox/lookup.h"

typedef struct {
    int root, real_root; /* of the session's tree and of the host's */
    int proc;            /* the session's /proc */
    bool has_nested_mounts;
    MountTable mounts; /* PID 1's, at the start */
    ino_t mount_namespace;
    struct statx root_status;
} TargetResolver;

typedef struct {
    Lookup lookup;
    /* Absolute. It is nullptr for a file on no file system of the host's, and for the names "." and "..". */
    char *path;
    char *caller_path; /* the same in the caller's mount namespace */
    int error;         /* of looking up the last component; 0 if it exists, and then `status` is set */
    struct stat status;
    bool is_direct; /* the caller is known to have the session's own root and mounts */
} Target;

#define TARGET_EMPTY ((Target){.lookup = LOOKUP_EMPTY})

/* Returns a new O_PATH descriptor of the file, also after LOOKUP_PARENT, or -errno. */
int target_open_file(const Target *target);
void target_clear(Target *target);
#define target_clear_auto target_clear

static inline bool target_is(const Target *target, mode_t type)
{
    return target->error == 0 && (target->status.st_mode & S_IFMT) == type;
}
