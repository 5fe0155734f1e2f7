/* credguard-runc and credguard-crun: an OCI runtime that guards each container before its first process
 * starts, and leaves the rest to the real one. */
#pragma once

/* `name` is that of the real one. Returns an exit status. */
int runtime_main(const char *name, char **arguments);
