/* The inputs of policy_load(), and the directories against which a policy's paths are resolved. */
#pragma once

#include "base/diagnostics.h"

#define MANAGED_DIRECTORY "/etc/claude-code"

typedef enum {
    WORKLOAD_NONE, /* a user's own session */
    WORKLOAD_HOST, /* cgroups that a fleet's rule selects */
    WORKLOAD_PODS,
} Workload;

typedef struct {
    const char *project;           /* NULL for the current directory */
    const char *user;              /* whose settings and home; NULL for the caller, or root's sudo caller */
    const char *managed_directory; /* NULL for MANAGED_DIRECTORY */
    Strings settings;              /* --settings files, lowest precedence first */
    /* The agent itself is guarded, and not only its commands, so it needs its sign-in token. */
    bool guards_agent_process;
    bool bounds_walk;      /* see PathRuleTree.is_walk_bounded; a reload ignores it */
    bool keeps_texts;      /* see Policy.texts */
    Workload workload;     /* unless WORKLOAD_NONE, only `settings` are read */
    Strings profile_texts; /* each has a profile's name on the first line, and then its settings */
    Strings snapshots;     /* for a reload: Snapshots.texts of the current policy */
    /* NULL-terminated "NAME=value" entries, borrowed during each call; NULL for the process's own. */
    char *const *environment;
} PolicyOptions;

/* All absolute. */
typedef struct {
    char *project, *home, *claude_directory, *managed_directory;
    char *state_directory; /* $XDG_STATE_HOME/credguard-projects; NULL for a workload */
    char *git_root;        /* the work tree that holds the project, or NULL */
    Strings homes;         /* `home`, and any other that the caller's tools would use */
    char *user;            /* for whom root acts, or NULL */
    Strings variables;     /* "NAME=value" for each variable that the policy depends on */
    Workload workload;     /* unless WORKLOAD_NONE, the homes and the project are patterns */
    /* Borrowed from PolicyOptions. policy_load() resets it to NULL, so that a Policy borrows nothing. */
    char *const *environment;
} BaseDirectories;

int base_directories_find(const PolicyOptions *options, Diagnostics *diagnostics, BaseDirectories *ret);
void base_directories_clear(BaseDirectories *directories);
#define base_directories_clear_auto base_directories_clear

/* Returns the work tree that holds the project, or else the project. */
static inline const char *base_directories_get_root(const BaseDirectories *directories)
{
    return directories->git_root ? directories->git_root : directories->project;
}

/* Returns the value of the variable `name`, and records it in directories->variables for later reloads.
 * Returns NULL if it is unset or empty, and for a workload. */
const char *base_directories_getenv(BaseDirectories *directories, const char *name);
/* Returns that value as an absolute path, which the caller frees, or NULL. */
char *base_directories_get_path(BaseDirectories *directories, const char *name);
/* Whether `home` is what a system account gets when it has no home directory. */
bool is_dummy_home(const char *home);
/* Resolves `path` lexically against the working directory. The caller frees the result. */
char *path_make_absolute(const char *path);
