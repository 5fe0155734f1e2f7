/* The stored state of a session: how to load its policy again, and how to describe its events. It is one JSON
 * file in RECORDS_DIRECTORY, holds no secret, and changes only under the pin lock. */
#pragma once

#include "guard/session_kind.h"
#include "loader/rule_labels.h"
#include "os/state_directory.h"
#include "policy/policy.h"

#define RECORDS_DIRECTORY STATE_DIRECTORY "/sessions"

/* It owns its strings. Only `cgroup` and `name` are never nullptr in a loaded record. */
typedef struct {
    uint64_t id; /* of the cgroup, or from shared_policy_id() */
    char *cgroup, *name;
    SessionKind kind;
    bool audit;

    /* Only for SESSION_KIND_MEMBER, which has none of the fields after these. */
    char *rule, *pod, *namespace;
    Strings containers; /* "ID=name", or "=name" for a pod's only container */

    char *project, *user, *working_directory, *mount_namespace;
    char *proxy;                                /* the name of its supervisor */
    char *events_file;                          /* `run --events` */
    Strings settings, profile_texts, snapshots; /* as in PolicyOptions */
    Strings variables;                          /* as in BaseDirectories */
    Strings inputs, loaded_files;               /* from policy_inputs() and policy_files_read() */
    int64_t read_at;                            /* when the inputs were last read, by policy_get_time_ms() */
    char *last_error;                           /* why the newest settings are not in force */
    Labels labels;
} Record;

/* Creates RECORDS_DIRECTORY and its parent, if they are absent. */
void record_make_directory(void);
/* The caller frees the result. */
char *record_path(uint64_t id);
/* Returns -ENOENT if there is no record, and -EBADMSG if it is damaged. Sets *ret only on success. */
int record_load(uint64_t id, Record *ret);
/* Replaces the file atomically. */
int record_save(const Record *record);
void record_remove(uint64_t id);
void record_clear(Record *record);
#define record_clear_auto record_clear

/* Returns the name of the caller's mount namespace, which the caller frees, or nullptr. */
char *record_mount_namespace(void);
/* Loads the session's policy again, with the variables and working directory that it was started with.
 * Returns -EXDEV in another mount namespace. */
int record_load_policy(const Record *record, Diagnostics *diagnostics, Policy **ret);

/* Returns the ID of the record and the policy of a fleet rule. No cgroup has that ID. */
uint64_t shared_policy_id(const char *rule);
