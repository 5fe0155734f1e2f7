#include "secrets/store.h"

#include <ctype.h>

#include "secrets/jwt.h"
#include "secrets/sentinel.h"
#include "secrets/store_internal.h"

#define MAX_NOTED 64
/* Of a secret this long, the first four bytes are no help in guessing the rest. */
#define LONG_SECRET 16

SecretStore *store_new(void)
{
    return NEW(SecretStore);
}

void store_free(SecretStore *store)
{
    if (!store)
        return;
    free(store->sentinels.patterns.items);
    free(store->values.patterns.items);
    free(store->scrub_patterns.patterns.items);
    free(store->signers.items);
    map_clear(&store->signer_indexes);
    locked_clear(&store->locked);
    free(store);
}

static bool add_scrub_pattern(SecretStore *store, const Secret *secret, Bytes text, Bytes replacement)
{
    if (text.len == 0)
        return false;
    store->changes_lengths |= text.len != replacement.len;
    Pattern pattern = {.text = text, .replacement = replacement, .secret = secret};
    while (pattern.shared < size_min(text.len, replacement.len) &&
           text.data[pattern.shared] == replacement.data[pattern.shared])
        pattern.shared++;
    pattern.compared = (uint32_t)size_max(pattern.shared, secret->value.len >= LONG_SECRET ? 4 : 1);
    return pattern_set_add(&store->scrub_patterns, &store->locked, pattern);
}

/* The part of a value's base64 that does not depend on its neighbours, when `shift` bytes come first. */
static Bytes base64_core(Bytes value, size_t shift, Buffer *storage)
{
    AUTO(buffer_clear) Buffer shifted = {.sensitive = true};
    buffer_add(&shifted, (Bytes){"..", shift});
    buffer_add(&shifted, value);
    base64_encode(buffer_bytes(&shifted), storage);
    return bytes_skip(bytes_truncate(buffer_bytes(storage), shifted.len * 8 / 6), (shift * 8 + 5) / 6);
}

static void add_scrub_patterns(SecretStore *store, const Secret *secret)
{
    static const Encoding ENCODINGS[] = {ENCODING_RAW, ENCODING_PERCENT, ENCODING_JSON};
    Bytes sentinel = bytes_from_string(secret->sentinel);
    ARRAY_EACH(encoding, ENCODINGS) {
        AUTO(buffer_clear) Buffer text = {.sensitive = true};
        encode(*encoding, secret->value, &text);
        add_scrub_pattern(store, secret, buffer_bytes(&text), sentinel);
    }
    for (size_t shift = 0; shift < 3 && secret->value.len >= 6; shift++) {
        AUTO(buffer_clear) Buffer text = {.sensitive = true};
        AUTO(buffer_clear) Buffer replacement = {};
        add_scrub_pattern(store, secret, base64_core(secret->value, shift, &text),
                          base64_core(sentinel, shift, &replacement));
    }
    /* Whoever knows a JWT's claims lacks only its signature. */
    if (jwt_signature(secret->value).len >= LONG_SECRET && jwt_signature(sentinel).len > 0)
        add_scrub_pattern(store, secret, jwt_signature(secret->value), jwt_signature(sentinel));
}

static Secret *add_secret(SecretStore *store, Bytes value, const void *owner)
{
    Secret *secret = locked_allocate(&store->locked, sizeof(Secret));
    *secret = (Secret){.value = locked_copy(&store->locked, value), .owner = owner};
    return secret;
}

static void add_value(SecretStore *store, const Secret *secret)
{
    Bytes replacement = bytes_from_string(secret->sentinel ? secret->sentinel : "");
    Pattern pattern = {.text = secret->value, .replacement = replacement, .secret = secret};
    pattern_set_add(&store->values, &store->locked, pattern);
}

int store_mask(SecretStore *store, Bytes value, const char *sentinel, const void *owner, Secret **ret)
{
    if (value.len == 0 || value.len > SECRET_MAX_BYTES)
        return -EMSGSIZE;
    AUTO(free) char *text = sentinel ? xstrdup(sentinel) : sentinel_make(value);
    Secret *secret = add_secret(store, value, owner);
    secret->sentinel = locked_copy(&store->locked, bytes_from_string(text)).data;
    pattern_set_add(&store->sentinels, &store->locked,
                    (Pattern){.text = bytes_from_string(secret->sentinel), .secret = secret});
    add_value(store, secret);
    add_scrub_patterns(store, secret);
    TRY(store->locked.error);
    *ret = secret;
    return 0;
}

static void replace_value(SecretStore *store, Secret *secret, Bytes value)
{
    Bytes previous = secret->value;
    secret->value = locked_copy(&store->locked, value);
    locked_free_copy(&store->locked, previous);
}

int store_rotate(SecretStore *store, Secret *secret, Bytes value)
{
    if (value.len == 0 || value.len > SECRET_MAX_BYTES)
        return -EMSGSIZE;
    replace_value(store, secret, value);
    secret->is_revoked = false;
    secret->version++;
    store->rotation_count++;
    store->noted_count -= EXCHANGE(secret->noted_count, 0);
    add_value(store, secret);
    add_scrub_patterns(store, secret);
    if (secret->version > RETIRED_VALUE_COUNT) {
        pattern_set_expire(&store->values, &store->locked, secret, secret->version - RETIRED_VALUE_COUNT);
        pattern_set_expire(&store->scrub_patterns, &store->locked, secret,
                           secret->version - RETIRED_VALUE_COUNT);
    }
    return store->locked.error;
}

void store_revoke(SecretStore *store, Secret *secret)
{
    /* This also covers a request that has already looked up its signing key. */
    replace_value(store, secret, bytes_from_string(secret->sentinel));
    secret->is_revoked = true;
}

uint64_t store_get_rotation_count(const SecretStore *store)
{
    return store->rotation_count;
}

int store_add_denied(SecretStore *store, Bytes value, const void *owner)
{
    if (value.len > 0)
        add_value(store, add_secret(store, value, owner));
    return store->locked.error;
}

int store_add_internal(SecretStore *store, Bytes value, const Secret **ret)
{
    *ret = add_secret(store, value, NULL);
    return store->locked.error;
}

const void *secret_owner(const Secret *secret)
{
    return secret->owner;
}

const char *secret_sentinel(const Secret *secret)
{
    return secret->sentinel;
}

const Secret *store_find_sentinel(const SecretStore *store, Bytes text, size_t *ret_offset)
{
    const Pattern *pattern =
        pattern_set_find(&store->sentinels, text, /* skips_key_ids= */ false, ret_offset);
    return pattern ? pattern->secret : NULL;
}

const Secret *store_find_by_suffix(const SecretStore *store, Bytes suffix)
{
    VEC_EACH(pattern, &store->sentinels.patterns) {
        Bytes value = pattern->secret->value;
        if (!pattern->secret->is_revoked && value.len >= suffix.len &&
            bytes_equal(bytes_skip(value, value.len - suffix.len), suffix))
            return pattern->secret;
    }
    return NULL;
}

const char *secret_append_encoded(const Secret *secret, Encoding encoding, Buffer *request)
{
    if (secret->is_revoked)
        return "its file no longer holds it";
    if (secret->only_signs)
        return "a signing key is never sent";
    if (!encoding_can_hold(encoding, secret->value))
        return "a header cannot hold its control characters";
    request->sensitive = true;
    encode(encoding, secret->value, request);
    return NULL;
}

/* A short password may be a common word, so it counts only where it stands alone. */
static bool is_copy(Bytes text, size_t start, size_t length)
{
    return length >= LONG_SECRET ||
           ((start == 0 || !isalnum((unsigned char)text.data[start - 1])) &&
            (start + length == text.len || !isalnum((unsigned char)text.data[start + length])));
}

const Secret *store_redact(const SecretStore *store, Bytes text, size_t shortest, Buffer *out)
{
    const Secret *found = NULL;
    size_t copied = 0, from = 0, offset;
    for (const Pattern *pattern;
         (pattern = pattern_set_find(&store->values, bytes_skip(text, from), false, &offset));) {
        size_t start = from + offset;
        from = start + 1;
        if (pattern->text.len < shortest || !is_copy(text, start, pattern->text.len))
            continue;
        buffer_add(out, bytes_skip(bytes_truncate(text, start), copied));
        buffer_add(out, pattern->replacement);
        copied = from = start + pattern->text.len;
        if (!found || !pattern->secret->sentinel)
            found = pattern->secret;
    }
    buffer_add(out, bytes_skip(text, copied));
    return found;
}

void store_note_sent(SecretStore *store, const Secret *secret, Bytes sent, Bytes original)
{
    /* Past the limit the base64 cores still catch it, all but the bits at its edges. */
    if (store->noted_count < MAX_NOTED && sent.len <= NOTED_MAX_BYTES &&
        add_scrub_pattern(store, secret, sent, original)) {
        store->noted_count++;
        ((Secret *)secret)->noted_count++;
    }
}

bool store_keeps_lengths(const SecretStore *store)
{
    return !store->changes_lengths;
}

bool store_holds(const SecretStore *store, const void *owner)
{
    VEC_EACH(pattern, &store->sentinels.patterns)
        if (pattern->secret->owner == owner)
            return true;
    return false;
}
