/* The file broker's verdicts. Each check returns 0, or reports an event and returns -EACCES.
 *
 * Writes are judged only where the policy grants them. Everything else is on a read-only mount, or is private
 * to the session. */
#pragma once

#include "policy/file_override.h"
#include "policy/policy.h"
#include "sandbox/broker_target.h"
#include "staging/names.h"

typedef struct {
    const Policy *policy;
    const PathRuleTree *paths; /* without the staged rules */
    PathRuleTree staged_names;
    const FileOverrides *overrides;
    dev_t copy_device; /* the file system that holds the overrides */
    int control;       /* the channel to the supervisor */
    int guard_probe;   /* see guard_probe.h; -1 without the kernel guard */
} BrokerRules;

typedef enum {
    WRITE_CHANGE,
    WRITE_CREATE, /* a new entry, with no descriptor that can read it */
    WRITE_LINK,   /* a new hard or symbolic link, whose file has another name too */
    WRITE_REMOVE,
    WRITE_ATTRIBUTE,
} WriteKind;

int broker_rules_check_read(const BrokerRules *rules, const Caller *caller, const Target *target);
int broker_rules_check_write(const BrokerRules *rules, const Caller *caller, const Target *target,
                             WriteKind kind);
/* For the links on the way to an existing file. One that is new or deep in a tree has no rule at its target.
 */
int broker_rules_check_followed_links(const BrokerRules *rules, const Target *target);
/* For a symbolic link at `path`, which could redirect a protected name. */
int broker_rules_check_link(const BrokerRules *rules, const char *path, const char *content);
/* For a directory that is renamed: no file below it may leave a deny, or arrive under a write deny. */
int broker_rules_check_move(const BrokerRules *rules, const char *from, const char *to);
/* Reports that `path` is refused for `reason`, and returns -EACCES. */
int broker_rules_refuse(const BrokerRules *rules, const char *path, const char *reason);

/* These report nothing. */
bool broker_rules_allow_link(const BrokerRules *rules, const char *path, const char *content);
bool broker_rules_allow_read(const BrokerRules *rules, const char *path);
bool broker_rules_grant_write(const BrokerRules *rules, const char *path);
/* Whether the rules treat the two paths alike, and what lies below them. */
bool broker_rules_are_equivalent(const BrokerRules *rules, const char *first, const char *second);

/* The table does not apply to a writable tree's own name or to those above it, as for a project in .vscode.
 */
StagedName broker_rules_find_staged(const BrokerRules *rules, const char *path, bool is_directory);
/* Returns the override that the session sees at `path`, or NULL. */
const FileOverride *broker_rules_find_override(const BrokerRules *rules, const char *path);

typedef enum {
    SECRET_NONE,
    SECRET_FILE,    /* the session may read only its copy */
    SECRET_SIBLING, /* a lock, temporary or backup file of that */
    SECRET_BELOW,   /* a directory above that */
} SecretKind;

SecretKind broker_rules_find_secret(const BrokerRules *rules, const char *path);
