#include "staging/git_promotion.h"

#include "staging/git_settings.h"
#include "staging/secret_map.h"

/* Each change costs a pass over the statements. Further ones stay staged until the next promotion. */
static constexpr size_t CHANGE_LIMIT = 2000;

typedef struct {
    const char *path;
    Document base, copy, host;
    SecretMap secrets;
    Map promoted_keys;
} Promotion;

static void promotion_clear(Promotion *promotion)
{
    document_clear(&promotion->base);
    document_clear(&promotion->copy);
    document_clear(&promotion->host);
    secret_map_clear(&promotion->secrets);
    map_clear(&promotion->promoted_keys);
}
#define promotion_clear_auto promotion_clear

static bool is_entry_of(const Statement *statement, const char *key)
{
    return statement->key && streq(statement->key, key);
}

static bool is_remote_url(const char *key)
{
    return skip_prefix(key, "remote.") && streq(strrchr(key, '.'), ".url");
}

static bool has_remote_url(const Document *document, const char *remote)
{
    AUTO(free) char *key = xasprintf("remote.%s.url", remote);
    bool has_url = false;
    VEC_EACH(statement, &document->statements)
        if (is_entry_of(statement, key)) /* an empty value resets the list */
            has_url = statement->value && *statement->value;
    return has_url;
}

static bool is_remote_in_use(const Document *document, const Statement *url)
{
    const char *name = git_setting_get_remote(url);
    VEC_EACH(statement, &document->statements) {
        const char *remote = statement->key ? git_setting_get_remote(statement) : nullptr;
        if (remote && name && streq(remote, name) && !is_entry_of(statement, url->key))
            return true;
    }
    return false;
}

static bool is_change_inert(const Promotion *promotion, const char *key)
{
    bool is_removal = true;
    VEC_EACH(entry, &promotion->copy.statements) {
        if (!is_entry_of(entry, key))
            continue;
        is_removal = false;
        const char *remote = git_setting_get_remote(entry);
        if (!git_setting_is_inert(entry, promotion->path) ||
            secret_map_find_stale(&promotion->secrets, entry->raw) ||
            secret_map_find_stale(&promotion->secrets, entry->header) ||
            (remote && !is_remote_url(key) && !has_remote_url(&promotion->host, remote)))
            return false;
    }
    if (!is_removal)
        return true;
    VEC_EACH(entry, &promotion->base.statements)
        if (is_entry_of(entry, key))
            return git_setting_is_listed(entry) &&
                   !(is_remote_url(key) && is_remote_in_use(&promotion->host, entry));
    return false;
}

static bool promote_key(Promotion *promotion, const char *key)
{
    Bytes host_values = document_get_values(&promotion->host, key);
    bool is_on_host = bytes_equal(host_values, document_get_values(&promotion->copy, key));
    if (!is_on_host) {
        if (!bytes_equal(host_values, document_get_values(&promotion->base, key)) ||
            !is_change_inert(promotion, key))
            return false;
        document_copy_key(&promotion->host, &promotion->copy, key);
    }
    document_copy_key(&promotion->base, &promotion->copy, key);
    map_add(&promotion->promoted_keys, 0, bytes_from_string(key));
    return true;
}

/* A remote gets its URL before anything refers to it, and loses it last. */
typedef enum {
    PHASE_SET_URLS,
    PHASE_OTHER_KEYS,
    PHASE_REMOVE_URLS,
    PHASE_COUNT
} Phase;

static Phase get_phase(const Promotion *promotion, const char *key)
{
    if (!is_remote_url(key))
        return PHASE_OTHER_KEYS;
    return document_get_values(&promotion->copy, key).len > 0 ? PHASE_SET_URLS : PHASE_REMOVE_URLS;
}

/* Returns whether every changed key was promoted. */
static bool promote_keys(Promotion *promotion)
{
    AUTO(strings_clear) Strings keys = {};
    document_list_changes(&promotion->base, &promotion->copy, document_get_values, &keys);
    size_t promoted_count = 0;
    for (Phase phase = PHASE_SET_URLS; phase < PHASE_COUNT; phase++)
        for (size_t i = 0; i < size_min(keys.len, CHANGE_LIMIT); i++)
            if (get_phase(promotion, keys.items[i]) == phase)
                promoted_count += promote_key(promotion, keys.items[i]);
    return promoted_count == keys.len;
}

/* Serializes, in order, each statement that a session may not add, move or rewrite. */
static void list_fixed_statements(const Document *document, const char *path, Buffer *out)
{
    VEC_EACH(statement, &document->statements) {
        if (statement->kind == STATEMENT_ENTRY ? git_setting_is_inert(statement, path) : statement->is_plain)
            continue;
        buffer_add_text(out, statement->section);
        buffer_add_byte(out, '\0');
        buffer_add(out, bytes_truncate(statement->raw,
                                       statement->raw.len - bytes_has_suffix_nocase(statement->raw, "\n")));
        buffer_add_byte(out, '\0');
    }
}

static bool has_same_fixed_statements(const Document *first, const Document *second, const char *path)
{
    AUTO(buffer_clear) Buffer first_list = {.sensitive = true};
    AUTO(buffer_clear) Buffer second_list = {.sensitive = true};
    list_fixed_statements(first, path, &first_list);
    list_fixed_statements(second, path, &second_list);
    return bytes_equal(buffer_bytes(&first_list), buffer_bytes(&second_list));
}

/* Writes the edited `document`, and checks that the text changes only promoted keys. It would not after a
 * last line that ends in a backslash. */
static int write_verified(const Promotion *promotion, const Document *document, Buffer *out)
{
    document_write(document, out);
    AUTO(document_clear) Document result = {};
    TRY(document_parse(FORMAT_GIT_CONFIG, buffer_bytes(out), &result));
    AUTO(strings_clear) Strings keys = {};
    document_list_changes(document, &result, document_get_values, &keys);
    VEC_EACH(key, &keys)
        if (!map_get(&promotion->promoted_keys, 0, bytes_from_string(*key)) ||
            !bytes_equal(document_get_values(&result, *key), document_get_values(&promotion->copy, *key)))
            return -EBADMSG;
    return 0;
}

int git_config_promote(const ConfigVersions *versions, Buffer *host_out, Buffer *base_out)
{
    AUTO(promotion_clear) Promotion promotion = {.path = versions->path};
    TRY(document_parse(FORMAT_GIT_CONFIG, versions->base, &promotion.base));
    TRY(document_parse(FORMAT_GIT_CONFIG, versions->copy, &promotion.copy));
    TRY(document_parse(FORMAT_GIT_CONFIG, versions->host, &promotion.host));
    bool is_host_base = bytes_equal(versions->host, versions->base);
    if (!is_host_base)
        secret_map_build(FORMAT_GIT_CONFIG, versions->base, versions->host, &promotion.secrets);

    bool is_complete = promote_keys(&promotion) &&
                       has_same_fixed_statements(&promotion.base, &promotion.copy, versions->path);
    if (is_complete)
        buffer_add(base_out, versions->copy);
    else
        TRY(write_verified(&promotion, &promotion.base, base_out));
    if (!is_host_base)
        return write_verified(&promotion, &promotion.host, host_out);
    buffer_add(host_out, buffer_bytes(base_out));
    return 0;
}
