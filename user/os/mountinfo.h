/* The mount table of the calling process. */
#pragma once

#include "base/bytes.h"

typedef struct {
    uint64_t id;
    const char *device; /* "major:minor" of the file system */
    const char *root;   /* the directory of that file system which is mounted */
    const char *point;
    const char *type;
    const char *options; /* of the file system; each value needs mount_unescape() */
} Mount;

typedef struct {
    VEC(Mount) mounts;
    Buffer storage;
} MountTable;

int mount_table_read(MountTable *ret);
/* Reads an open /proc/PID/mountinfo. A negative `mountinfo` is returned as the error. */
int mount_table_read_fd(int mountinfo, MountTable *ret);
/* Returns the topmost mount that contains `path`, which has no symbolic links, or NULL. */
const Mount *mount_table_find(const MountTable *table, const char *path);
/* Decodes the octal escapes of `field` in place, and returns it. */
const char *mount_unescape(char *field);
void mount_table_clear(MountTable *table);
#define mount_table_clear_auto mount_table_clear
