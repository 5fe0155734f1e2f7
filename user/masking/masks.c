#include "masking/masks.h"

#include <fcntl.h>

#include "base/log.h"
#include "os/environment_list.h"
#include "os/file.h"
#include "policy/masked_files.h"
#include "secrets/encoded_copies.h"
#include "secrets/signing.h"

static FileFormat get_format(const Masks *masks, const Credential *rule)
{
    const char *moved = environment_lookup(masks->environment, "AWS_SHARED_CREDENTIALS_FILE");
    const ConfigFile *known = config_files_find(&masks->policy->config_files, rule->name);
    if (!rule->is_file)
        return FORMAT_UNKNOWN;
    if (moved && streq(moved, rule->name))
        return FORMAT_INI;
    return known ? known->format : format_detect(rule->name);
}

/* For a file, `masked` is an item of masks->files. `syntax` receives the message of a syntax error. */
static MaskOptions get_mask_options(const Masks *masks, const Masked *masked, Diagnostics *syntax)
{
    const Credential *rule = masked->owner;
    const Extraction *extraction = &rule->extraction;
    const Masked *first = masked;
    while (rule->is_file && first > masks->files.items &&
           streq(((const Credential *)first[-1].owner)->name, rule->name))
        first--;
    return (MaskOptions){
        .earlier = first,
        .earlier_count = (size_t)(masked - first),
        .extract = extraction->regex,
        .jwt = extraction->jwt,
        .claims = &extraction->claims,
        /* Copies must stay until each mask of the file has taken its secrets. */
        .shortest_copy = rule->next_entry || rule->is_further_entry ? SIZE_MAX : extraction->shortest_copy,
        .in_file = rule->is_file,
        .format = get_format(masks, rule),
        .diagnostics = syntax,
    };
}

static const char *describe_error(const Credential *rule, int error)
{
    switch (-error) {
    case ENOENT:
        if (rule->extraction.jwt)
            return "it holds no JWT";
        return rule->extraction.regex ? "extract matches nothing" : "it holds no secret";
    case EMSGSIZE:
        return "a secret in it is over 64 KiB, or there are over 1,000";
    case E2BIG:
        return "extract takes too long";
    case EFBIG:
        return "it is over 8 MiB";
    case EXDEV:
        return "it is a link that leaves its directory";
    case EILSEQ:
        return "it is binary, or UTF-16";
    default:
        return strerror(-error);
    }
}

bool masks_is_masked(const Masks *masks, const Credential *rule)
{
    VEC_EACH(denied, &masks->denied_rules)
        if (*denied == rule)
            return false;
    return rule->masked;
}

/* Returns 1 if the session is to see *out, and 0 if it is to see nothing. */
static int mask_text(Masks *masks, const Credential *rule, Bytes text, Diagnostics *diagnostics,
                     Masked *masked, Buffer *out)
{
    AUTO(diagnostics_clear) Diagnostics syntax = {};
    MaskOptions options = get_mask_options(masks, masked, &syntax);
    int r =
        memchr(text.data, '\0', text.len) ? -EILSEQ : masked_make(masked, masks->store, &options, text, out);
    if (r >= 0 || (r == -ENOENT && bytes_trim(text).len == 0))
        return 1;
    if (r == -ENOMEM || r == -EPERM || r == -EAGAIN)
        return diagnostics_set_errno(diagnostics, r, "cannot lock memory (raise ulimit -l)");
    NoMatch action = r == -ENOENT ? rule->extraction.on_no_match : NO_MATCH_DENY;
    if (action == NO_MATCH_ERROR)
        return source_error(diagnostics, rule->source, "cannot mask %s: %s", rule->name,
                            describe_error(rule, r));
    const char *outcome = rule->is_file ? "denied" : "unset";
    source_warn(diagnostics, rule->source, "%s is %s, not masked: %s", rule->name,
                action == NO_MATCH_WARN ? "left readable" : outcome,
                syntax.error ? syntax.error : describe_error(rule, r));
    if (action == NO_MATCH_WARN)
        buffer_add(out, text);
    else
        VEC_PUSH(&masks->denied_rules, rule);
    return action == NO_MATCH_WARN;
}

static void make_signer(SecretStore *store, Bytes id, Bytes key)
{
    const Secret *secret = store_find_sentinel(store, key, &(size_t){});
    if (secret)
        store_make_signer(store, secret, id);
}

static void pair_variables(const Masks *masks)
{
    const Credentials *credentials = &masks->policy->credentials;
    VEC_EACH(pair, &credentials->aws_pairs) {
        const char *key = environment_get(&masks->variables, pair->key);
        const char *id = credentials_find_variable(credentials, bytes_from_string(pair->id))
                             ? environment_get(&masks->variables, pair->id)
                             : environment_lookup(masks->environment, pair->id);
        if (key)
            make_signer(masks->store, bytes_from_string(id ? id : ""), bytes_from_string(key));
        const char *token = pair->token ? environment_get(&masks->variables, pair->token) : NULL;
        if (token)
            store_mark_session_token(masks->store, bytes_from_string(token));
    }
}

static int take_variable(Masks *masks, const Credential *rule, SecretSource source, const char *sentinel,
                         Diagnostics *diagnostics)
{
    AUTO(buffer_clear) Buffer value = {.sensitive = true};
    AUTO(buffer_clear) Buffer shown = {.sensitive = true};
    if (source.fetch(&source, &value) < 0)
        return 0;
    if (sentinel && *sentinel && value.len > 0 && !rule->extraction.regex && !rule->extraction.jwt) {
        buffer_add_text(&shown, sentinel);
        TRY_OR(diagnostics, store_mask(masks->store, buffer_bytes(&value), sentinel, rule, &(Secret *){}),
               "cannot mask %s", rule->name);
    } else {
        Masked masked = {.owner = rule};
        int r = mask_text(masks, rule, buffer_bytes(&value), diagnostics, &masked, &shown);
        masked_clear(&masked);
        if (r <= 0)
            return r;
    }
    environment_set(&masks->variables, rule->name, buffer_bytes(&shown).data);
    return 0;
}

int masks_take_variables(Masks *masks, const Strings *earlier, Diagnostics *diagnostics)
{
    VEC_EACH(rule, &masks->policy->credentials.rules)
        if (masks_is_masked(masks, rule) && !rule->is_file)
            TRY(take_variable(masks, rule, secret_source_from_variable(masks->environment, rule->name),
                              earlier ? environment_get(earlier, rule->name) : nullptr, diagnostics));
    pair_variables(masks);
    return 0;
}

/* One [profile] of AWS's credentials file, which signs with its own key. */
typedef struct {
    SecretStore *store;
    Buffer name, id, key;
} AwsProfile;

static void pair_profile_field(void *context, const ConfigField *field)
{
    AwsProfile *profile = context;
    /* A key that is commented out signs nothing, and must never be sent either. */
    if (field->kind == FIELD_TEXT &&
        memmem(field->value.data, field->value.len, "secret_access_key", strlen("secret_access_key")))
        make_signer(profile->store, bytes_from_string(""), field->value);
    Bytes name = field->kind == FIELD_TEXT ? field->value : field->key;
    if (bytes_contain(name, bytes_from_string("aws_session_token")) ||
        bytes_contain(name, bytes_from_string("aws_security_token")) ||
        bytes_has_suffix_nocase(name, "aws_session_token"))
        store_mark_session_token(profile->store, field->value);
    bool is_id = bytes_has_suffix_nocase(field->key, "aws_access_key_id");
    if (!is_id && !bytes_has_suffix_nocase(field->key, "aws_secret_access_key"))
        return;
    if (!bytes_equal(field->section, buffer_bytes(&profile->name))) {
        buffer_truncate(&profile->name, 0);
        buffer_truncate(&profile->id, 0);
        buffer_truncate(&profile->key, 0);
        buffer_add(&profile->name, field->section);
    }
    buffer_truncate(is_id ? &profile->id : &profile->key, 0);
    buffer_add(is_id ? &profile->id : &profile->key, field->value);
    make_signer(profile->store, buffer_bytes(&profile->id), buffer_bytes(&profile->key));
}

static void pair_profiles(SecretStore *store, Bytes text)
{
    AUTO(diagnostics_clear) Diagnostics unused = {};
    AwsProfile profile = {.store = store, .id.sensitive = true, .key.sensitive = true};
    (void)format_parse(FORMAT_INI, "", text, (FieldVisitor){.visit = pair_profile_field, .context = &profile},
                       &unused);
    buffer_clear(&profile.name);
    buffer_clear(&profile.id);
    buffer_clear(&profile.key);
}

/* Replaces *text with its masked form. Returns as mask_text() does. */
static int apply_entry(Masks *masks, const Credential *rule, Diagnostics *diagnostics, Buffer *text)
{
    AUTO(buffer_clear) Buffer original = EXCHANGE(*text, (Buffer){.sensitive = true});
    if (!rule->masked)
        return 0;
    return mask_text(masks, rule, buffer_bytes(&original), diagnostics,
                     VEC_PUSH(&masks->files, (Masked){.owner = rule}), text);
}

/* Applies every mask of the file of `first`. One without `extract` goes last, and takes what is left. */
static int apply_entries(Masks *masks, const Credential *first, Diagnostics *diagnostics, Buffer *text,
                         Buffer *shown)
{
    const Credentials *credentials = &masks->policy->credentials;
    const Credential *remainder = nullptr;
    size_t shortest_copy = SIZE_MAX;
    int r = 1;
    for (const Credential *rule = first; rule && r > 0;
         rule = credentials_get_next_entry(credentials, rule)) {
        if (first->next_entry)
            shortest_copy = size_min(shortest_copy, rule->extraction.shortest_copy);
        if (rule->extraction.regex)
            r = apply_entry(masks, rule, diagnostics, text);
        else
            remainder = rule;
    }
    if (remainder && r > 0)
        r = apply_entry(masks, remainder, diagnostics, text);
    if (r > 0)
        store_redact_encoded(masks->store, buffer_bytes(text), shortest_copy, shown);
    for (const Credential *rule = first; rule && r == 0; rule = credentials_get_next_entry(credentials, rule))
        if (masks_is_masked(masks, rule))
            VEC_PUSH(&masks->denied_rules, rule);
    return r;
}

int masks_take_file(Masks *masks, const Credential *rule, SecretSource source, Diagnostics *diagnostics,
                    Buffer *shown)
{
    if (rule->is_further_entry)
        return 0;
    AUTO(buffer_clear) Buffer text = {.sensitive = true};
    int r = source.fetch(&source, &text);
    if (r < 0 && !error_is_absent(r))
        source_warn(diagnostics, rule->source, "%s is denied, not masked: %s", rule->name,
                    describe_error(rule, r));
    if (r < 0)
        return 0;
    r = apply_entries(masks, rule, diagnostics, &text, shown);
    if (r > 0)
        pair_profiles(masks->store, buffer_bytes(shown));
    return r;
}

static int take_file_override(Masks *masks, const Credential *rule, Diagnostics *diagnostics,
                              FileOverrides *into)
{
    AUTO(buffer_clear) Buffer shown = {.sensitive = true};
    AUTO(free) char *mount_path = masked_file_get_mount_point(rule);
    AUTO(close) int path_fd = negative_errno(open(rule->name, O_PATH | O_CLOEXEC));
    int r = masks_take_file(masks, rule, secret_source_from_file(path_fd), diagnostics, &shown);
    if (r > 0 && mount_path)
        VEC_PUSH(into, (FileOverride){.path = TAKE(mount_path),
                                      .content = EXCHANGE(shown, (Buffer){}),
                                      .hides_secret = true,
                                      .masks = xstrdup(rule->name),
                                      .scope = rule->source.scope});
    return r;
}

int masks_take_files(Masks *masks, Diagnostics *diagnostics, FileOverrides *into)
{
    VEC_EACH(rule, &masks->policy->credentials.rules)
        if (rule->masked && rule->is_file)
            TRY(take_file_override(masks, rule, diagnostics, into));
    return 0;
}

int masks_try(Masks *masks, Diagnostics *diagnostics)
{
    AUTO(vec_free) FileOverrides shown = {};
    int r = masks_take_variables(masks, nullptr, diagnostics);
    if (r >= 0)
        r = masks_take_files(masks, diagnostics, &shown);
    VEC_EACH(override, &shown) {
        free(override->path);
        free(override->masks);
        buffer_clear(&override->content);
    }
    VEC_EACH(file, &masks->files)
        masked_clear(file);
    free(TAKE(masks->files.items));
    masks->files.len = masks->files.capacity = 0;
    strings_clear(&masks->variables);
    return r;
}

void masks_clear_rules(Masks *masks)
{
    VEC_EACH(rule, &masks->detected_rules) {
        free((*rule)->name);
        free(*rule);
    }
    free(masks->detected_rules.items);
    free(masks->denied_rules.items);
}

bool masks_need_trust(const Masks *masks)
{
    const Network *network = &masks->policy->network;
    return network->tls_terminate && masks->variables.len + masks->files.len + network->extra_roots.len > 0;
}

void masks_rotate(const Masks *masks, const char *path, SecretSource source, const EventSink *events)
{
    log_debug("masked file %s has changed", path);
    AUTO(buffer_clear) Buffer text = {.sensitive = true};
    int fetch_result = source.fetch(&source, &text);
    VEC_EACH(file, &masks->files) {
        const Credential *rule = file->owner;
        if (!streq(rule->name, path) || file->parts.len == 0)
            continue;
        AUTO(diagnostics_clear) Diagnostics syntax = {};
        MaskOptions options = get_mask_options(masks, file, &syntax);
        int r = fetch_result;
        if (r >= 0 || r == -ENOENT)
            r = masked_rotate(file, masks->store, &options, buffer_bytes(&text));
        if (r >= 0)
            continue;
        AUTO(free)
        char *cause = xasprintf("it has changed, and its sentinels keep their old secrets: %s",
                                syntax.error ? syntax.error : describe_error(rule, r));
        AUTO(free) char *location = source_text(rule->source);
        event_report(
            events,
            (Event){.action = "deny", .kind = "env", .target = path, .rule = cause, .source = location});
    }
}
