/* The merged policy, immutable once policy_load() returns it. It decides, and never enforces. */
#pragma once

#include "policy/base_directories.h"
#include "policy/config_files.h"
#include "policy/credentials.h"
#include "policy/network.h"
#include "policy/paths/rule_tree.h"
#include "policy/settings/snapshot.h"
#include "policy/view_roots.h"

/* The effective value of a single-valued key. */
typedef struct {
    const char *key, *value;
    SourceLocation source;
} ScalarSetting;

typedef struct Policy {
    BaseDirectories directories;
    Strings settings_paths;    /* every settings file that was looked for */
    VEC(SourceLocation) files; /* those that were read */
    VEC(Buffer) texts;         /* their contents, with PolicyOptions.keeps_texts; can hold secrets */
    int64_t read_at;           /* by policy_get_time_ms() */
    Snapshots snapshots;
    VEC(ScalarSetting) scalar_settings;
    Strings unused_keys; /* a message, with a location, for each key that only Claude Code uses */
    PathRuleTree paths;
    Credentials credentials;
    Network network;
    bool standard_preset;
    bool nested_mounts;         /* the session can make mount namespaces */
    bool agent_mounts_git_lock; /* the agent's sandbox creates .git/config.lock, and mounts /dev/null over it
                                 */
    ConfigFiles config_files;
    /* The absolute paths below the home directory that a `run` session sees read-only, subject to `paths`.
     * Only the last component can be a symbolic link, which is shown as a link; its target has its own entry.
     */
    Strings home_paths;
    Strings home_copies;       /* directories below the home, of which the session gets a writable copy */
    SessionView view;          /* empty unless the policy is for `run` */
    const char *git_directory; /* of the work tree, with its index; or NULL */
    Strings strings;           /* owns the strings that other members point to */
} Policy;

/* Returns milliseconds on the clock that the kernel uses for file timestamps. */
int64_t policy_get_time_ms(void);

void policy_free(Policy *policy);
DEFINE_AUTO(Policy *, policy_free)
