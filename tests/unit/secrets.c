#include <criterion/criterion.h>
#include <sys/wait.h>

#include "secrets/locked_memory.h"
#include "secrets/scrubber.h"
#include "secrets/sentinel.h"

#define TOKEN "ghp_Made0Up1For2Tests3Only4aBcDeFgHiJkLm"

static const Secret *mask_value(SecretStore *store, const char *value)
{
    Secret *secret;
    cr_assert_eq(store_mask(store, bytes_from_string(value), NULL, value, &secret), 0);
    return secret;
}

Test(secrets, a_sentinel_keeps_prefix_length_and_alphabet)
{
    AUTO(free) char *token = sentinel_make(bytes_from_string(TOKEN));
    cr_assert(skip_prefix(token, "ghp_") && strlen(token) == strlen(TOKEN) && !streq(token, TOKEN));
    AUTO(free) char *hex = sentinel_make(bytes_from_string("01234567-89ab-cdef-0123-456789abcdef"));
    cr_assert(strspn(hex, "0123456789abcdef-") == 36 && hex[8] == '-');
}

Test(secrets, a_short_secret_gets_a_longer_sentinel)
{
    AUTO(free) char *sentinel = sentinel_make(bytes_from_string("1234"));
    cr_assert_geq(strlen(sentinel), 14);
}

Test(secrets, scrubbing_gives_the_same_bytes_however_the_input_is_split)
{
    AUTO(store_free) SecretStore *store = store_new();
    const char *sentinel = secret_sentinel(mask_value(store, TOKEN));
    Bytes text = bytes_from_string("ghp_" TOKEN TOKEN " and ghp_Made0Up");
    AUTO(free) char *wanted = xasprintf("ghp_%s%s and ghp_Made0Up", sentinel, sentinel);
    for (size_t step = 1; step <= text.len; step++) {
        Scrubber scrubber = {.store = store};
        AUTO(buffer_clear) Buffer out = {};
        for (size_t at = 0; at < text.len; at += step)
            scrubber_feed(&scrubber, (Bytes){text.data + at, size_min(step, text.len - at)}, false,
                          buffer_sink(&out));
        scrubber_feed(&scrubber, bytes_from_string(""), true, buffer_sink(&out));
        cr_assert_str_eq(out.data, wanted);
    }
}

static size_t count_output_bytes(const SecretStore *store, const char *text)
{
    Scrubber scrubber = {.store = store};
    AUTO(buffer_clear) Buffer out = {};
    scrubber_feed(&scrubber, bytes_from_string(text), false, buffer_sink(&out));
    scrubber_flush_prefix(&scrubber, buffer_sink(&out));
    scrubber_clear(&scrubber);
    return out.len;
}

Test(secrets, what_waits_does_not_tell_a_right_guess_from_a_wrong_one)
{
    AUTO(store_free) SecretStore *store = store_new();
    Secret *secret;
    cr_assert_eq(store_mask(store, bytes_from_string(TOKEN), "ghp_0123456789abcdefghij0123456789abcdef", NULL,
                            &secret),
                 0);
    cr_assert_eq(count_output_bytes(store, "> ghp_Made0"), strlen("> ghp_"));
    cr_assert_eq(count_output_bytes(store, "> ghp_Wrong"), strlen("> ghp_"));
    cr_assert_eq(count_output_bytes(store, "> ping"), strlen("> ping"));
    cr_assert_eq(count_output_bytes(store, "> ghp_Wrong."), strlen("> ghp_Wrong."));
}

Test(secrets, a_pause_lets_at_most_the_first_four_bytes_of_a_secret_pass)
{
    static const char VALUE[] = "0123456789abcdef0123456789abcdef";
    AUTO(store_free) SecretStore *store = store_new();
    Secret *secret;
    cr_assert_eq(
        store_mask(store, bytes_from_string(VALUE), "ffffffffffffffffffffffffffffffff", NULL, &secret), 0);
    Scrubber scrubber = {.store = store};
    AUTO(buffer_clear) Buffer out = {};
    for (const char *at = VALUE; *at; at++) {
        scrubber_feed(&scrubber, (Bytes){at, 1}, false, buffer_sink(&out));
        scrubber_flush_prefix(&scrubber, buffer_sink(&out));
    }
    cr_assert_str_eq(out.data, "0123ffffffffffffffffffffffffffff");
}

Test(secrets, each_encoding_that_is_sent_is_scrubbed)
{
    static const Encoding ENCODINGS[] = {ENCODING_RAW, ENCODING_PERCENT, ENCODING_JSON};
    AUTO(store_free) SecretStore *store = store_new();
    const Secret *secret = mask_value(store, "a \"pass/word\" with+signs");
    ARRAY_EACH(encoding, ENCODINGS) {
        AUTO(buffer_clear) Buffer sent = {};
        AUTO(buffer_clear) Buffer back = {};
        cr_assert_null(secret_append_encoded(secret, *encoding, &sent));
        cr_assert_eq(store_scrub(store, buffer_bytes(&sent), &back), secret);
        cr_assert_str_eq(back.data, secret_sentinel(secret));
    }
}

Test(secrets, a_secret_cannot_add_a_header)
{
    AUTO(store_free) SecretStore *store = store_new();
    AUTO(buffer_clear) Buffer sent = {};
    cr_assert_not_null(secret_append_encoded(mask_value(store, "a\r\nHost: b"), ENCODING_HEADER, &sent));
    cr_assert_eq(sent.len, 0);
}

Test(secrets, each_of_many_sentinels_finds_its_own_secret)
{
    AUTO(store_free) SecretStore *store = store_new();
    const Secret *secrets[100];
    ARRAY_EACH(secret, secrets) {
        AUTO(free) char *value = xasprintf("made-up-%0*d", (int)(secret - secrets), 1);
        *secret = mask_value(store, value);
    }
    ARRAY_EACH(secret, secrets) {
        AUTO(free) char *text = xasprintf("Bearer %s;", secret_sentinel(*secret));
        size_t offset;
        cr_assert_eq(store_find_sentinel(store, bytes_from_string(text), &offset), *secret);
        cr_assert_eq(offset, strlen("Bearer "));
    }
}

Test(secrets, a_forked_child_has_no_secret)
{
    LockedArena locked = {};
    Bytes copy = locked_copy(&locked, bytes_from_string(TOKEN));
    pid_t child = fork();
    if (child == 0)
        _exit(copy.data[0]);
    int status;
    cr_assert_eq(waitpid(child, &status, 0), child);
    cr_assert_eq(status, 0);
    cr_assert_str_eq(copy.data, TOKEN);
    locked_clear(&locked);
}
