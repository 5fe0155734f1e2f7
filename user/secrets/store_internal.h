/* The state of a SecretStore. Private to secrets/. */
#pragma once

#include "base/map.h"
#include "secrets/pattern_set.h"
#include "secrets/store.h"

struct SecretStore {
    LockedArena locked;
    PatternSet sentinels;      /* to swap */
    PatternSet values;         /* to redact */
    PatternSet scrub_patterns; /* to scrub: every encoding of a masked value */
    size_t noted_count;        /* the patterns that store_note_sent() has added */
    uint64_t rotation_count;
    bool changes_lengths;
    VEC(const Secret *) signers;
    Map signer_indexes; /* access key ID, as the session sees it, to 1 + index */
};
