/* The writable directories that replace the roots of a SessionView, and the mounts in them. mount_tree.h
 * decides what to mount; this provides the mount points and tracks them.
 *
 * Each `path` is one of the session's, and an int result is -errno on failure. */
#pragma once

#include "sandbox/mount_plan.h"
#include "sandbox/mount_points.h"

typedef struct {
    char *path;
    char *storage_path; /* relative to the state directory */
    /* The session sees the private directory there: a root, or an ancestor of a mount. Otherwise it sees a
     * mount of the host's file, of a copy, or of an inaccessible file. */
    bool is_private_directory;
} PrivateEntry;

typedef struct {
    int session_root, scratch; /* borrowed */
    int state;                 /* a mount of the state directory that the session cannot reach */
    MountPoints points;
    /* The same for a tmpfs, which stores each root that does not persist. Opened on first use. */
    int volatile_state;
    MountPoints volatile_points;
    VEC(PrivateEntry) entries;
} PrivateMounts;

/* `scratch` is an attached tmpfs that the session cannot reach. *mounts is never freed. */
int private_mounts_init(PrivateMounts *mounts, const SandboxSpec *spec, int session_root, int scratch);

/* Mounts the replacement of `root` on `name`, which exists in the session's directory `parent`. */
int private_mounts_attach_root(PrivateMounts *mounts, const ViewRoot *root, int parent, const char *name);

/* Corrects the plan's *decision for `path` where a running session's mounts cannot be exchanged, because
 * processes may use them. */
void private_mounts_adjust_decision(const PrivateMounts *mounts, const MountPlan *plan, const char *path,
                                    MountDecision *decision);

/* Returns the entry at `path`, valid until the next change, or nullptr. */
PrivateEntry *private_mounts_find(const PrivateMounts *mounts, const char *path);

/* Makes `path`, which is below a private directory, and its ancestors into private directories. */
int private_mounts_make_directory(PrivateMounts *mounts, const char *path);
/* Provides a mount point at `path`, whose parent is a private directory, for the host's entry of the same
 * name in `real_parent`. Unmounts an entry that the host has replaced. Returns an O_PATH descriptor of the
 * parent in the session's tree. */
int private_mounts_prepare(PrivateMounts *mounts, const char *path, int real_parent, int type);

/* Unmounts what is mounted at `path` or below it in private directories, and removes the mount points. If
 * `keeps_linked_directories`, a directory that still exists on the host stays. */
void private_mounts_remove(PrivateMounts *mounts, const char *path, bool keeps_linked_directories);

/* Call before `path` is renamed or replaced. The kernel would let that move the mounts of another session,
 * which would then escape their rules, so it returns -EBUSY for a path that leads to one. Otherwise it
 * returns 0, and can set *ret_lock to a descriptor that the caller closes after the rename. */
int private_mounts_reserve_name(const PrivateMounts *mounts, const char *path, int *ret_lock);

/* Appends the name of each entry of the private directory `path` that is or leads to a mount. */
void private_mounts_list_names(const PrivateMounts *mounts, const char *path, Strings *into);
