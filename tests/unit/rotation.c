#include <criterion/criterion.h>

#include "secrets/scrubber.h"
#include "secrets/signing.h"
#include "secrets/store_internal.h"

static char *format_value(size_t version)
{
    return xasprintf("made-up-%0*zu-value", (int)(20 + version % 7 * 10), version);
}

static Secret *mask_value(SecretStore *store, const char *value)
{
    Secret *secret;
    cr_assert_eq(store_mask(store, bytes_from_string(value), NULL, NULL, &secret), 0);
    return secret;
}

static void rotate_through(SecretStore *store, Secret *secret, size_t first_version, size_t last_version)
{
    for (size_t version = first_version; version <= last_version; version++) {
        AUTO(free) char *value = format_value(version);
        AUTO(free) char *sent = xasprintf("Basic %zu", version);
        cr_assert_eq(store_rotate(store, secret, bytes_from_string(value)), 0);
        store_note_sent(store, secret, bytes_from_string(sent), bytes_from_string("original"));
    }
}

static bool is_version_scrubbed(const SecretStore *store, size_t version)
{
    AUTO(free) char *value = format_value(version);
    return scrubber_matches(&(Scrubber){.store = store}, bytes_from_string(value));
}

Test(rotation, locked_memory_is_constant_over_1000_rotations)
{
    AUTO(store_free) SecretStore *store = store_new();
    Secret *secret = mask_value(store, "made-up-initial-value");
    rotate_through(store, secret, 1, 100);
    size_t chunk_count = store->locked.chunks.len;
    rotate_through(store, secret, 101, 1100);
    cr_assert_eq(store->locked.chunks.len, chunk_count);
}

Test(rotation, current_and_recently_retired_values_are_scrubbed)
{
    AUTO(store_free) SecretStore *store = store_new();
    rotate_through(store, mask_value(store, "made-up-initial-value"), 1, 100);
    for (size_t version = 1; version <= 100; version++)
        cr_assert_eq(is_version_scrubbed(store, version), version >= 100 - RETIRED_VALUE_COUNT);
}

Test(rotation, restored_value_does_not_expire_with_its_first_use)
{
    AUTO(store_free) SecretStore *store = store_new();
    Secret *secret = mask_value(store, "made-up-initial-value");
    rotate_through(store, secret, 1, RETIRED_VALUE_COUNT + 1);
    rotate_through(store, secret, 1, 1);
    cr_assert(is_version_scrubbed(store, 1));
}

Test(rotation, value_shared_with_another_secret_does_not_expire)
{
    AUTO(store_free) SecretStore *store = store_new();
    Secret *rotated = mask_value(store, "made-up-shared-value");
    const Secret *unchanged = mask_value(store, "made-up-shared-value");
    rotate_through(store, rotated, 1, 100);
    AUTO(buffer_clear) Buffer output = {};
    cr_assert_eq(store_scrub(store, bytes_from_string("made-up-shared-value"), &output), unchanged);
}

Test(rotation, revoked_secret_is_scrubbed_but_not_swapped_until_rotated)
{
    AUTO(store_free) SecretStore *store = store_new();
    AUTO(buffer_clear) Buffer request = {};
    Secret *secret = mask_value(store, "made-up-initial-value");
    store_revoke(store, secret);
    cr_assert_not_null(secret_append_encoded(secret, ENCODING_RAW, &request));
    cr_assert(scrubber_matches(&(Scrubber){.store = store}, bytes_from_string("made-up-initial-value")));
    cr_assert_null(store_find_by_suffix(store, bytes_from_string("-value")));
    cr_assert_eq(store_rotate(store, secret, bytes_from_string("made-up-second-value")), 0);
    cr_assert_null(secret_append_encoded(secret, ENCODING_RAW, &request));
    cr_assert_str_eq(request.data, "made-up-second-value");
    cr_assert_eq(store_find_by_suffix(store, bytes_from_string("-value")), secret);
}

Test(rotation, revoked_key_signs_as_its_sentinel)
{
    AUTO(store_free) SecretStore *store = store_new();
    AUTO(buffer_clear) Buffer for_host = {};
    AUTO(buffer_clear) Buffer as_session = {};
    Secret *key = mask_value(store, "made-up-signing-key");
    store_revoke(store, key);
    secret_sign(key, SIGN_FOR_HOST, bytes_from_string("scope"), bytes_from_string("text"), &for_host);
    secret_sign(key, SIGN_AS_SESSION, bytes_from_string("scope"), bytes_from_string("text"), &as_session);
    cr_assert_str_eq(for_host.data, as_session.data);
}

Test(key_ids, key_id_equal_to_its_secret_key_is_scrubbed)
{
    AUTO(store_free) SecretStore *store = store_new();
    const Secret *id = mask_value(store, "minioadmin");
    store_make_signer(store, mask_value(store, "minioadmin"), bytes_from_string(secret_sentinel(id)));
    cr_assert(scrubber_matches(&(Scrubber){.store = store, .keeps_key_ids = true},
                               bytes_from_string("minioadmin")));
}
