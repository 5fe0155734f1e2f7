/* What brokered calls do with staged names. Each function that changes anything needs the exclusive lock, and
 * returns NEEDS_EXCLUSIVE_LOCK without it. */
#pragma once

#include "sandbox/file_broker_internal.h"

typedef enum {
    ROUTE_HOST,      /* the name is not staged */
    ROUTE_FILE,      /* it is a staged file */
    ROUTE_DIRECTORY, /* it is a staged directory */
    ROUTE_INSIDE,    /* it lies in a staged directory */
    /* It is the lock or temporary file of a staged file. The host's programs rename such a name into place,
     * so the host gets an empty file, and the session's content stays in memory. */
    ROUTE_TEMPORARY,
} RouteKind;

typedef struct {
    RouteKind kind;
    StagedName name;
} Route;

/* `path` can be nullptr. `is_directory` is about its last component. */
Route staged_find_route(const FileBroker *broker, const char *path, bool is_directory);

/* Mounts the staged copy if needed, and makes *target refer to it. For ROUTE_FILE, an absent file is created,
 * empty and with `mode`. */
int staged_enter(const BrokerCall *call, Route route, mode_t mode, Target *target);
/* Whether the session has removed the staged file or directory, although its name is still visible. */
bool staged_is_removed(const FileBroker *broker, const Target *target);
/* For ROUTE_FILE: gives the file this content. */
int staged_replace(const BrokerCall *call, const Target *target, mode_t mode, Bytes content,
                   bool holds_git_lock);
/* unlinkat() for each route but ROUTE_HOST. */
int staged_remove(const BrokerCall *call, Route route, Target *target, int flags);
/* Called when `directory` cannot be removed. If all that it has is staged directories that the session has
 * removed, removes them from the host. */
int staged_collect(const BrokerCall *call, const Target *directory);

/* A staged file that the session removes is restored on the host if the session creates it again, unless its
 * directory has been removed meanwhile. */
bool staged_remembers_below(const FileBroker *broker, const char *directory);
void staged_forget_directory(FileBroker *broker, const char *directory);

/* For ROUTE_TEMPORARY. Returns a borrowed descriptor of the content, or -EACCES if the file is the host's. */
int staged_find_temporary(const FileBroker *broker, const Target *target);
/* Creates the absent temporary file, and returns a borrowed descriptor of its content. */
int staged_create_temporary(const BrokerCall *call, const Target *target, mode_t mode);

/* Git takes any directory with a HEAD for a repository. So before that name appears at `target`, this checks
 * that the config and hooks beside it are inert. Does nothing for other names. */
int staged_check_new_head(const BrokerCall *call, const Target *target);
