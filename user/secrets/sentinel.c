#include "secrets/sentinel.h"

#include <ctype.h>

#define MIN_RANDOM_BITS 80

/* What issuers put before every token of a kind. The first that fits is used. */
static const char *const PREFIXES[] = {
    "github_pat_", "ghp_",          "gho_",          "ghu_",
    "ghs_",        "ghr_",          "glpat-",        "gldt-",
    "glrt-",       "glcbt-",        "npm_",          "pypi-AgEIcHlwaS5vcmc",
    "pypi-",       "sk-ant-api03-", "sk-ant-oat01-", "sk-ant-admin01-",
    "sk-ant-",     "sk-proj-",      "sk-svcacct-",   "sk-or-v1-",
    "sk-",         "sk_live_",      "sk_test_",      "rk_live_",
    "rk_test_",    "xoxb-",         "xoxp-",         "xapp-",
    "hf_",         "gsk_",          "xai-",          "AIza",
    "ya29.",       "AKIA",          "ASIA",          "hvs.",
    "dop_v1_",     "dckr_pat_",     "SG.",           "sntrys_",
    "sntryu_",     "lin_api_",      "pul-",          "shpat_",
    "rubygems_",
};

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* Narrowest first. */
static const struct {
    const char *letters, *separators;
    unsigned tenth_bits; /* of one letter */
} ALPHABETS[] = {
    {DIGITS, ".-", 33},      {DIGITS "abcdef", ".-", 40}, {DIGITS "ABCDEF", ".-", 40},
    {DIGITS LOWER, ".", 51}, {DIGITS UPPER, ".", 51},     {DIGITS LOWER UPPER, ".", 59},
};

static bool fits_alphabet(Bytes secret, const char *letters)
{
    for (size_t i = 0; i < secret.len; i++)
        if (isalnum((unsigned char)secret.data[i]) && !strchr(letters, secret.data[i]))
            return false;
    return true;
}

const char *token_prefix(Bytes secret)
{
    ARRAY_EACH(prefix, PREFIXES)
        if (bytes_has_prefix(secret, bytes_from_string(*prefix)))
            return *prefix;
    return "";
}

/* Returns a number below `limit`: random if `state` is NULL, else the next that `state` determines. */
static size_t draw_number(uint64_t *state, size_t limit)
{
    if (!state)
        return arc4random_uniform((uint32_t)limit);
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(*state >> 33) % limit;
}

static char *make_sentinel(Bytes secret, const char *prefix, uint64_t *state)
{
    Buffer sentinel = {};
    buffer_add_text(&sentinel, prefix);
    Bytes rest = bytes_skip(secret, sentinel.len);

    size_t index = 0;
    while (index + 1 < COUNT(ALPHABETS) && !fits_alphabet(rest, ALPHABETS[index].letters))
        index++;
    /* The alphabet and dots of a short secret would help in guessing it. */
    bool keeps_shape = rest.len >= 16;
    if (!keeps_shape)
        index = COUNT(ALPHABETS) - 1;
    const char *letters = ALPHABETS[index].letters;

    unsigned tenth_bits = 0;
    for (size_t i = 0; i < rest.len || tenth_bits < MIN_RANDOM_BITS * 10; i++) {
        if (keeps_shape && i < rest.len && rest.data[i] &&
            strchr(ALPHABETS[index].separators, rest.data[i])) {
            buffer_add_byte(&sentinel, rest.data[i]);
        } else {
            buffer_add_byte(&sentinel, letters[draw_number(state, strlen(letters))]);
            tenth_bits += ALPHABETS[index].tenth_bits;
        }
    }
    return buffer_take(&sentinel);
}

char *sentinel_make(Bytes secret)
{
    return make_sentinel(secret, token_prefix(secret), nullptr);
}

char *sentinel_derive(Bytes secret, Bytes label)
{
    uint64_t state = 0;
    for (size_t i = 0; i < label.len; i++) {
        state ^= (uint8_t)label.data[i];
        (void)draw_number(&state, 1);
    }
    /* Frameworks decode an application key when they start, and check its size. */
    const char *prefix =
        bytes_has_prefix(secret, bytes_from_string("base64:")) ? "base64:" : token_prefix(secret);
    int padding_length = 0;
    for (; padding_length < 2 && secret.len > 16 && secret.data[secret.len - 1] == '='; secret.len--)
        padding_length++;
    AUTO(free) char *sentinel = make_sentinel(secret, prefix, &state);
    return xasprintf("%s%.*s", sentinel, padding_length, "==");
}
