/* Keeps a sandbox in line with its settings. A thread of PID 1 loads them, so that the main loop goes on
 * reacting to new files. The main loop then updates the mounts and the broker, and sends the texts to the
 * supervisor. */
#pragma once

#include <pthread.h>

#include "os/mountinfo.h"
#include "policy/policy_watcher.h"
#include "sandbox/broker_rules.h"
#include "sandbox/mount_tree.h"

/* The input and output of the thread. The main loop does not touch it while the thread runs. */
typedef struct {
    PathRuleTree *broker_paths;
    Policy *policy;
    int64_t read_at;
    int result;
    Diagnostics diagnostics;
} PolicyLoad;

typedef struct {
    const SandboxSpec *spec;
    MountTree *tree;
    int control;          /* the channel to the supervisor */
    const Policy *policy; /* in force: spec->policy, or `reloaded` */
    Policy *reloaded;
    BrokerRules *broker_rules; /* gets `policy`, `broker_paths` and the staged names */
    PathRuleTree *broker_paths;
    PathRuleTree paths; /* the part of them that `tree` follows */
    bool brokers_reads;
    MountTable host_mounts; /* from before the sandbox added any */
    PolicyWatcher watcher;
    PolicyLoad load;
    pthread_t thread;
    bool is_loading;
    bool has_new_entries; /* a denied link was created during the load, and the thread can have missed it */
    int load_event;       /* an eventfd: call policy_update_apply() when it is readable */
} PolicyUpdate;

/* Sets the rules and `brokers_reads` for the first policy. */
int policy_update_prepare(PolicyUpdate *update, Diagnostics *diagnostics);
/* Starts to watch the settings. From then on, call policy_watcher_dispatch() unless `is_loading`. */
int policy_update_start(PolicyUpdate *update);
/* Call it after mount_watch_handle_event(). */
void policy_update_handle_event(PolicyUpdate *update, const struct inotify_event *event);
/* Puts what the thread loaded in force. Invalid settings are reported to the supervisor, and are no failure.
 * It needs the file broker's exclusive lock. After a failure, the session is no longer guarded. */
int policy_update_apply(PolicyUpdate *update);
