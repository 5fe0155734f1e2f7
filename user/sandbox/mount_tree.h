/* The session's file system: a read-only copy of the host's mounts, changed according to the plan, and
 * updated as the host's files change.
 *
 * The copy is stacked on "/". The calling process keeps the real tree underneath as its root. */
#pragma once

#include "sandbox/mount_plan.h"
#include "sandbox/private_mounts.h"
#include "sandbox/staged_mounts.h"

typedef struct {
    MountPlan plan;
    int real, root; /* the root directories of the host's tree and of the session's */
    int scratch;    /* a tmpfs with each synthetic file and directory, below "root" */
    dev_t scratch_device;
    int changes;               /* inotify: see mount_watch_handle_event() */
    VEC(char *) watched_paths; /* by watch descriptor */
    PrivateMounts private_mounts;
    const StagedMounts *staged; /* their paths are left alone; the owner sets this */
    Buffer path;                /* of the entry that is being mounted */
    bool needs_rescan;
    bool is_live; /* the command has started, and sees each change */
    Diagnostics *diagnostics;
} MountTree;

/* Creates the mounts in the zeroed *tree, which borrows the other arguments. */
int mount_tree_build(MountTree *tree, const SandboxSpec *spec, PathRuleTree *paths, Diagnostics *diagnostics);

/* Applies the plan to the entry `name` of the directory `path`, or to all its entries if `name` is NULL. */
int mount_tree_revisit(MountTree *tree, const char *path, const char *name);

/* Applies an override that is new, or whose content or state has changed. */
int mount_tree_update_override(MountTree *tree, const FileOverride *override);
