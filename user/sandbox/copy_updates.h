/* Keeps the copies of config files current while the host changes them. PID 1 holds no secret, so it passes
 * each changed file to the supervisor, and shows the old copy until the answer comes. */
#pragma once

#include "os/path_watcher.h"
#include "sandbox/mount_tree.h"

typedef struct {
    MountTree *tree;
    FileOverrides *overrides;
    int control;
    Watcher watcher;
    Map versions; /* by path: a hash of the status that the file had when it was last passed on */
    VEC(struct stat) requests; /* the status of each file whose answer is outstanding, in order */
    int64_t synced_at; /* when the first copies were read, by policy_get_time_ms(); 0 after the first sync */
    int64_t deadline_ms; /* when copy_updates_sync() has work, by clock_milliseconds(); or 0 */
    bool needs_reload;   /* a path leads elsewhere than the policy has it; the caller resets this */
} CopyUpdates;

/* A short command ends before this, and so never pays for the watches. The copies hide nothing less
 * meanwhile. */
static constexpr int64_t FIRST_SYNC_DELAY_MS = 20;

void copy_updates_handle_event(CopyUpdates *updates, const struct inotify_event *event);
/* Watches the config files of `policy`, and passes on those that have changed. */
int copy_updates_sync(CopyUpdates *updates, const Policy *policy);
/* Shows the copy that a SANDBOX_COPY has in `fd`. */
int copy_updates_apply(CopyUpdates *updates, const Policy *policy, const Message *answer, int fd);
