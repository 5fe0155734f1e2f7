#include "masking/file_redaction.h"

#include "policy/home_claude.h"
#include "secrets/detector.h"
#include "secrets/encoded_copies.h"
#include "secrets/rewrite.h"
#include "secrets/sentinel.h"
#include "secrets/text_scan.h"

static constexpr size_t SHORTEST_COPY = 6;
static constexpr size_t MAX_DOTENV_SECRETS = 1000;
/* Claude Code remembers whether the user has approved an API key by this many of its last characters. */
static constexpr size_t API_KEY_SUFFIX_LENGTH = 20;

static bool is_api_key_suffix(const ConfigField *field)
{
    return bytes_has_prefix_nocase(field->section, "customApiKeyResponses.");
}

static int decide_secret(void *context, const ConfigField *field, Bytes secret, const char **ret_replacement)
{
    const SecretStore *store = context;
    if (!is_api_key_suffix(field))
        return store_find_sentinel(store, secret, &(size_t){}) ? REWRITE_KEEP : REWRITE_REMOVE;
    const Secret *key = store_find_by_suffix(store, secret);
    if (!key)
        return REWRITE_REMOVE;
    const char *sentinel = secret_sentinel(key);
    *ret_replacement = sentinel + strlen(sentinel) - size_min(strlen(sentinel), API_KEY_SUFFIX_LENGTH);
    return REWRITE_REPLACE;
}

/* Escapes and folded lines hide a copy from the search in the file's raw text. */
static bool is_known_secret(void *context, const ConfigField *field)
{
    AUTO(buffer_clear) Buffer unused = {.sensitive = true};
    bool has_escapes = field->raw.len > field->value.len + strlen("\"\"");
    return is_api_key_suffix(field) ||
           (has_escapes && store_redact_encoded(context, field->value, SHORTEST_COPY, &unused));
}

/* A reference such as ${NAME} is listed if the session does not have that variable. */
static bool is_listed_variable(const void *context, Bytes name)
{
    bool is_reference = bytes_has_prefix_nocase(name, "${") && bytes_has_suffix_nocase(name, "}");
    const Masks *masks = context;
    const Credential *rule = credentials_find_variable(
        &masks->policy->credentials, is_reference ? (Bytes){name.data + 2, name.len - 3} : name);
    return rule && !(is_reference && masks_is_masked(masks, rule));
}

static bool is_allowed_variable(const void *context, Bytes name)
{
    const Credentials *credentials = &((const Masks *)context)->policy->credentials;
    return credentials_allow_variable(credentials, name) && !credentials_find_variable(credentials, name);
}

ScanOptions redact_get_scan_options(const Masks *masks, const ConfigFile *file)
{
    ScanOptions options = {.format = file->format, .is_listed = is_listed_variable, .context = masks};
    if (file->kind == CONFIG_SETTINGS)
        options.is_allowed = is_allowed_variable;
    /* Maven's passwords can be short, or encrypted in braces like a placeholder. */
    if (file->kind != CONFIG_SETTINGS || (file->format == FORMAT_XML && masks->policy->standard_preset))
        options.level = SCAN_STORE;
    else if (masks->policy->standard_preset)
        options.level = SCAN_DETECTED;
    return options;
}

bool redact_finds_secret(const ScanOptions *options, Bytes text)
{
    int r = rewrite_find_secret(options, text);
    return r < 0 && options->format == FORMAT_DOTENV ? text_has_secret(text, nullptr) : r != 0;
}

typedef struct {
    Buffer secret;
    char *sentinel;
} DotenvSecret;

typedef struct {
    const SecretStore *store;
    const char *path;
    Diagnostics *diagnostics;
    VEC(DotenvSecret) secrets;
    Map key_counts; /* how many different secrets each key has had */
} DotenvRewrite;

static char *make_dotenv_sentinel(DotenvRewrite *rewrite, Bytes key, Bytes secret)
{
    AUTO(buffer_clear) Buffer masked = {.sensitive = true};
    const Secret *known = store_redact(rewrite->store, secret, secret.len, &masked);
    if (known && secret_sentinel(known))
        return buffer_take(&masked);
    size_t *count = map_get_or_insert(&rewrite->key_counts, 0, key);
    AUTO(free) char *label = xasprintf("%zu %.*s", (*count)++, (int)key.len, key.data);
    return sentinel_derive(secret, bytes_from_string(label));
}

/* Equal secrets get equal sentinels, so that a password still matches the URL that holds it. */
static int decide_dotenv_secret(void *context, const ConfigField *field, Bytes secret,
                                const char **ret_replacement)
{
    DotenvRewrite *rewrite = context;
    if (store_find_sentinel(rewrite->store, secret, &(size_t){}))
        return REWRITE_KEEP;
    VEC_EACH(known, &rewrite->secrets) {
        *ret_replacement = known->sentinel;
        if (bytes_equal(buffer_bytes(&known->secret), secret))
            return REWRITE_REPLACE;
    }
    if (rewrite->secrets.len == MAX_DOTENV_SECRETS)
        return diagnostics_set_error(rewrite->diagnostics, -EMSGSIZE, "%s holds over %zu secrets",
                                     rewrite->path, MAX_DOTENV_SECRETS);
    Bytes key = field->kind == FIELD_VALUE ? field->key : bytes_from_string("#");
    DotenvSecret *added = VEC_PUSH(&rewrite->secrets, (DotenvSecret){.secret.sensitive = true});
    buffer_add(&added->secret, secret);
    *ret_replacement = added->sentinel = make_dotenv_sentinel(rewrite, key, secret);
    return REWRITE_REPLACE;
}

/* A generated secret under one key is a secret under any other too. */
static bool is_known_dotenv_secret(void *context, const ConfigField *field)
{
    const DotenvRewrite *rewrite = context;
    AUTO(buffer_clear) Buffer unused = {.sensitive = true};
    if (store_redact(rewrite->store, field->value, size_max(field->value.len, SHORTEST_COPY), &unused))
        return true;
    VEC_EACH(known, &rewrite->secrets)
        if (bytes_equal(buffer_bytes(&known->secret), field->value))
            return detector_looks_generated(field->value);
    return false;
}

static int mask_dotenv(const Masks *masks, const ConfigFile *file, Bytes text, Diagnostics *diagnostics,
                       Buffer *out)
{
    DotenvRewrite rewrite = {.store = masks->store, .path = file->path, .diagnostics = diagnostics};
    RewriteOptions options = {.scan = redact_get_scan_options(masks, file),
                              .decide = decide_dotenv_secret,
                              .is_known = is_known_dotenv_secret,
                              .context = &rewrite};
    AUTO(buffer_clear) Buffer masked = {.sensitive = true};
    int r = rewrite_secrets(&options, file->path, text, diagnostics, &masked);
    /* The first pass has only collected the secrets, since a copy can precede its original. */
    buffer_truncate(&masked, 0);
    if (r >= 0)
        r = rewrite_secrets(&options, file->path, text, diagnostics, &masked);
    bool has_secret = rewrite.secrets.len > 0;
    VEC_EACH(known, &rewrite.secrets) {
        buffer_clear(&known->secret);
        free(known->sentinel);
    }
    free(rewrite.secrets.items);
    map_clear(&rewrite.key_counts);
    /* Loaders skip the lines that they cannot parse, and other kinds of file have such names too. */
    if (r < 0 && (r != -EBADMSG || has_secret || text_has_secret(text, nullptr)))
        return r;
    if (r < 0)
        free(TAKE(diagnostics->error));
    store_redact_encoded(masks->store, r < 0 ? text : buffer_bytes(&masked), SHORTEST_COPY, out);
    return 0;
}

int redact_content(const Masks *masks, const ConfigFile *file, Bytes text, Diagnostics *diagnostics,
                   Buffer *out)
{
    if (file->kind == CONFIG_SETTINGS && file->format == FORMAT_DOTENV)
        return mask_dotenv(masks, file, text, diagnostics, out);
    RewriteOptions options = {
        .scan = redact_get_scan_options(masks, file),
        .decide = decide_secret,
        .is_known = is_known_secret,
        .context = masks->store,
        /* An agent takes an empty refresh token for being signed out. */
        .removed_value = file->kind != CONFIG_SETTINGS && file->format == FORMAT_JSON ? "withheld" : nullptr,
    };
    AUTO(buffer_clear) Buffer without_copies = {.sensitive = true};
    store_redact_encoded(masks->store, text, SHORTEST_COPY, &without_copies);
    TRY(rewrite_secrets(&options, file->path, buffer_bytes(&without_copies), diagnostics, out));
    if (file->kind == CONFIG_STORE)
        home_claude_filter_state(&masks->policy->directories, file->path, out);
    return 0;
}
