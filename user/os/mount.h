/* Mount operations. None follows a link in its last component. */
#pragma once

#include <sys/mount.h>

#include "base/macro.h"

#define MOUNT_WRITABLE (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)
#define MOUNT_READ_ONLY (MOUNT_WRITABLE | MOUNT_ATTR_RDONLY)

/* Each returns a descriptor of a detached tree, or -errno. An empty `name` means `directory` itself.
 * `options` has keys and values in turn, and ends with nullptr. */
int mount_copy(int directory, const char *name, unsigned attributes);
int mount_new(const char *type, const char *const *options, unsigned attributes);

int mount_attach(int tree, int directory, const char *name);
int mount_bind(int from, const char *from_name, int to, const char *to_name, unsigned attributes);
/* Detaches every mount on the name. */
void mount_remove(int directory, const char *name);

/* Makes later mounts at or below `tree` propagate to the mount namespaces that are copied from this one. */
int mount_share(int tree);

/* Mounts an empty tmpfs that anyone can write, and returns it. */
int mount_temporary(int directory, const char *name);
