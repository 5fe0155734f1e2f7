/* Where credguard keeps what belongs to one project, below $XDG_STATE_HOME/credguard-projects. */
#pragma once

#include "policy/base_directories.h"

typedef enum {
    PROJECT_STATE_HOME,      /* the private home */
    PROJECT_STATE_TEMPORARY, /* /tmp and /var/tmp */
    PROJECT_STATE_STAGED,    /* the staged writes */
    PROJECT_STATE_DOTENV,    /* a file: see dotenv_files_remember() */
} ProjectStateKind;

/* Returns the absolute path of the project's directory or file of that kind, which need not exist. Its parent
 * holds that kind for every project. The caller frees the result. */
char *project_state_get_path(const BaseDirectories *directories, ProjectStateKind kind);
