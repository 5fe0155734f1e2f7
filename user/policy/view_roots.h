/* The part of a Policy that policy/session_view.h fills and queries. */
#pragma once

#include "base/alloc.h"

typedef enum {
    VIEW_ROOT_HOME,      /* replaced by the project's private home */
    VIEW_ROOT_TOOL,      /* a cache that the private home does not cover; replaced by a directory in it */
    VIEW_ROOT_TEMPORARY, /* replaced by a directory in PROJECT_STATE_TEMPORARY */
    VIEW_ROOT_RUNTIME,   /* $XDG_RUNTIME_DIR; replaced by a tmpfs */
    VIEW_ROOT_HIDDEN,    /* replaced by a read-only directory */
    VIEW_ROOT_STATE,     /* the state of all projects, of which no rule shows anything */
} ViewRootKind;

typedef struct {
    char *path; /* without links */
    ViewRootKind kind;
    char *storage_path; /* of the persistent replacement, relative to the state directory; or nullptr */
    bool is_created;    /* `run` creates `path` on the host if it is absent */
} ViewRoot;

typedef VEC(ViewRoot) ViewRoots;

typedef struct {
    ViewRoots roots;
    Strings shown_paths;        /* visible with all below them, without a rule */
    Strings shown_links;        /* visible while they are symbolic links */
    Strings hidden_directories; /* from session_view_list_hidden(), and the agents' state directories */
} SessionView;

/* Appends the directories, such as /home and /mnt, that the standard preset hides beside the home. */
void session_view_list_hidden(Strings *into);

void session_view_clear(SessionView *view);
