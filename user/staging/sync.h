/* Keeps a staged entry and the host's file in line, as far as that needs no review. The caller holds the
 * store's lock. The host's files are reached by their absolute paths, with no link followed. */
#pragma once

#include "staging/store.h"

typedef struct {
    bool holds_git_lock; /* else it takes PATH.lock to change a git config */
    bool needs_all;      /* promotes nothing unless every change is inert */
} PromotionOptions;

/* Writes the entry's inert changes to the host's file, and to `base`: the allowed settings of a git config,
 * a pointer to a protected git directory, a rebase list without commands. The host's file gets a new inode.
 * For a git config it takes PATH.lock, unless `holds_git_lock`, and returns -EBUSY if that exists. */
int staging_promote(const StagingStore *store, const StagedEntry *entry, PromotionOptions options);
/* Brings what has changed between `base` and `view` into `base` and `copy`. A file with conflicting changes
 * stays as it is. */
int staging_refresh(const StagingStore *store, const StagedEntry *entry, StagingView view);
/* Returns 1 if `copy` differs from `base`, or 0. An empty `copy` equals an absent `base`. */
int staging_has_changes(const StagingStore *store, const StagedEntry *entry);
