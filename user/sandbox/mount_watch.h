/* Updates the mount tree when an entry of a watched directory is created, removed or replaced. */
#pragma once

#include <sys/inotify.h>

#include "sandbox/mount_tree.h"

/* Call mount_watch_handle_event() for each event of a batch, and then rescan_if_needed(). After a failure the
 * mounts no longer enforce the policy, so the caller must end the session. */
int mount_watch_handle_event(MountTree *tree, const struct inotify_event *event);
int rescan_if_needed(MountTree *tree);
