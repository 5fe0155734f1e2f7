/* Masks the files of a container that has been created and has not started. */
#pragma once

#include "masking/masks.h"
#include "secrets/source/file_watcher.h"

/* Puts each masked file into the store, mounts an override over it, and adds the real file to `watcher`. The
 * overrides are kept in the directory `storage`. `process` is a descriptor of the container's directory in
 * /proc, and `home` its $HOME. */
int file_masks_mount(Masks *masks, int process, const char *home, const char *storage,
                     Diagnostics *diagnostics, SecretFileWatcher *watcher);
