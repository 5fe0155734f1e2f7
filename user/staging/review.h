/* What `credguard review` does with a project's staged writes. It runs outside any session. */
#pragma once

#include "staging/store.h"

typedef enum : uint8_t {
    REVIEW_SHOW,
    REVIEW_APPLY,
    REVIEW_DISCARD,
} ReviewAction;

/* One changed file, or an entry that cannot be read. Only `diff` is escaped. */
typedef struct {
    char *path;      /* absolute */
    char *copy_path; /* of the session's version, in the store */
    char *problem;   /* why it cannot be applied, or why the action failed; else nullptr */
    Strings diff;    /* lines; empty if the action has no need to show the change */
} ReviewItem;

typedef VEC(ReviewItem) ReviewItems;

/* Acts on the changes at or below the absolute `paths`, or on all if there are none, under the store's lock.
 * After a REVIEW_SHOW, REVIEW_APPLY refuses each change that it did not show, until nothing is staged. A
 * change that is refused or fails is reported in its item, and does not make the result negative. */
int review_run(const StagingStore *store, ReviewAction action, const Strings *paths, ReviewItems *into);
void review_items_clear(ReviewItems *items);
#define review_items_clear_auto review_items_clear
