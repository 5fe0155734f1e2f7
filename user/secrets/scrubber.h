/* Replaces the secrets in a stream with their sentinels. Only a suffix that could start a secret is held. */
#pragma once

#include "secrets/store.h"

typedef struct {
    const SecretStore *store;
    bool keeps_length;   /* cut or pad a sentinel to the length of what it replaces */
    bool keeps_key_ids;  /* leave AWS access key IDs as they are */
    const Secret *found; /* the last one; the caller resets it */
    Buffer held;
    size_t output_count; /* how many bytes of `held` have been output already */
} Scrubber;

/* Writes the scrubbed `bytes` to `sink`. `last` also flushes the held bytes. */
void scrubber_feed(Scrubber *scrubber, Bytes bytes, bool last, BytesSink sink);

static inline bool scrubber_waits(const Scrubber *scrubber)
{
    return scrubber->held.len > scrubber->output_count;
}

/* For a stalled stream: outputs the held bytes if they are too few to leak a secret. */
void scrubber_flush_prefix(Scrubber *scrubber, BytesSink sink);
void scrubber_clear(Scrubber *scrubber);

/* Whether this scrubber would replace anything in `text`. */
bool scrubber_matches(const Scrubber *scrubber, Bytes text);

/* The length of the longest text that is scrubbed. */
size_t store_get_longest_scrub_pattern(const SecretStore *store);
/* If `text` holds secrets, appends its scrubbed copy to *out and returns the last one. Else returns NULL. */
const Secret *store_scrub(const SecretStore *store, Bytes text, Buffer *out);
