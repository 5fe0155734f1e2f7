/* How staging sees the files of the host, and what it leaves among them. */
#pragma once

#include <sys/stat.h>

/* Reads the files as the session may see them, which is without their secrets. */
typedef struct {
    /* Returns an O_PATH descriptor of the absolute `path`, without following a link. -ENOENT means that it is
     * absent, and -EACCES that the session cannot read it, so that it is in neither `base` nor `copy`. */
    int (*open)(void *context, const char *path);
    void *context;
} StagingView;

/* Where the store is on another mount, the host's file NAME is replaced through a temporary file beside it,
 * whose name contains this. A session must not be able to open, create, link or rename such a name, or it
 * could substitute the content. */
#define STAGING_TEMPORARY_INFIX ".tmp.credguard-"

/* Whether a file of the host is only the mount point of a staged file that the host lacks. */
static inline bool staging_is_mount_point(const struct stat *status)
{
    return S_ISREG(status->st_mode) && status->st_mode & S_ISVTX && status->st_size == 0;
}
