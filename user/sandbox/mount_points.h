/* Creates mount points in directories that sessions write and that outlast them, and removes the stale ones.
 *
 * The kernel detaches a mount when another mount namespace removes its mount point. So each session holds a
 * shared lock for each mount point that it uses, on a byte of one lock file, and only an entry that has a
 * record, no lock and no content is removed. No symbolic link is followed.
 *
 * Each `path` is relative to the state directory. Each function returns 0 or -errno. */
#pragma once

#include "base/map.h"

typedef struct {
    int directory; /* the state directory; borrowed */
    int lock_file;
    int records; /* the project's directory of symbolic links, each with the path of a created entry */
    Map held;    /* by lock offset */
} MountPoints;

/* Opens the lock file with a new open file description, and returns the descriptor or -errno. */
int mount_points_open_lock_file(int directory);
/* Takes the exclusive lock of `path` until `lock_file` is closed or unlocked. Fails if a session uses it. */
int mount_points_try_lock(int lock_file, const char *path);
void mount_points_unlock(int lock_file, const char *path);

/* Returns -EBUSY if a session holds `path`. Otherwise returns a descriptor; until that is closed, no session
 * can begin to hold `path`. Several callers can reserve one path. */
int mount_points_reserve(int directory, const char *path);

/* `project_name` selects the records. */
int mount_points_open(int directory, const char *project_name, MountPoints *ret);

/* Locks `path`, whose parent must exist, and makes it a directory or a regular file. An entry of another type
 * is renamed to NAME.displaced, or NAME.displaced-N. */
int mount_points_hold(MountPoints *points, const char *path, bool is_directory);
/* Unlocks `path`, and removes it if it is stale. */
void mount_points_release(MountPoints *points, const char *path);
/* Removes each of the project's mount points that no session holds. */
void mount_points_remove_stale(const MountPoints *points);
