/* The input and the result of the decisions in mount_plan.h and view_plan.h. */
#pragma once

#include "sandbox/spec.h"

typedef struct {
    PathRuleTree *paths;
    const FileOverrides *overrides;
    const Policy *policy;  /* in force */
    SessionView view;      /* borrows the roots of the first policy, and the rest of `policy` */
    Strings sandbox_files; /* the overrides that are neither masks nor copies, such as resolv.conf */
    char *working_directory;
    bool has_kernel_guard; /* `paths` then lacks the denies */
    bool is_reloaded;
} MountPlan;

typedef enum {
    MOUNT_NOTHING,           /* a host file that a ViewRoot hides */
    MOUNT_INACCESSIBLE,      /* an empty file or directory with mode 000 */
    MOUNT_OVERRIDE,          /* a file with other content */
    MOUNT_PRIVATE_DIRECTORY, /* the project's own, writable directory: see private_mounts.h */
    MOUNT_TRAVERSE_ONLY,     /* a directory with only the entries that lead to accessible paths */
    MOUNT_REAL_READ_ONLY,    /* the host's file or directory */
    MOUNT_REAL_WRITABLE,
    MOUNT_SESSION_OWNED, /* /dev or /proc, which devices_mount() has replaced already */
} MountAction;

typedef struct {
    MountAction action;
    PathMatch match;
    const FileOverride *override;
    const ViewRoot *hiding_root; /* or nullptr if the session may see the host's file */
    unsigned below;              /* the EFFECT() bits that can still change a mount below */
    bool has_required_below;     /* a ViewRoot, a path that the view shows or an override lies below */
    bool has_state_below;        /* so does the state directory */
    bool needs_loaded_deny; /* it is hidden, and shown only for the kernel guard to deny by a user's rule */
    bool by_wildcard;       /* every entry of the directory must be examined */
} MountDecision;
