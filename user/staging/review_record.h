/* Digests of the changes that the last review has shown, so that a session cannot alter or add a change
 * between `review` and `review --apply`. The record is a file in the store, whose lock the caller holds. */
#pragma once

#include "staging/file_tree.h"
#include "staging/store.h"

typedef struct {
    bool exists;
    Strings lines; /* the digest of a path, and then that of its change */
} ReviewRecord;

int review_record_read(const StagingStore *store, ReviewRecord *ret);
/* Removes the file unless record->exists. */
int review_record_write(const StagingStore *store, const ReviewRecord *record);
void review_record_clear(ReviewRecord *record);
#define review_record_clear_auto review_record_clear

void review_record_add(ReviewRecord *record, const char *path, const TreeFile *base, const TreeFile *copy);
bool review_record_contains(const ReviewRecord *record, const char *path, const TreeFile *base,
                            const TreeFile *copy);
void review_record_remove(ReviewRecord *record, const char *path);
