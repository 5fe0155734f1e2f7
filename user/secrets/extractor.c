#include "secrets/extractor.h"

#include <ctype.h>

#include "base/text.h"
#include "secrets/encoded_copies.h"
#include "secrets/jwt.h"
#include "secrets/rewrite.h"
#include "secrets/store_internal.h"

#define MAX_PARTS 1000

/* A secret of the text. */
typedef struct {
    Bytes value; /* in the text, or in `decoded` */
    char *label;
    Secret *secret;
    Buffer decoded;
} SecretMatch;

typedef VEC(SecretMatch) SecretMatches;

static void secret_matches_clear_auto(SecretMatches *matches)
{
    VEC_EACH(match, matches) {
        free(match->label);
        buffer_clear(&match->decoded);
    }
    free(matches->items);
}

Bytes without_newline(Bytes value)
{
    for (const char *end = "\n\r"; *end; end++)
        if (value.len > 0 && value.data[value.len - 1] == *end)
            value.len--;
    return value;
}

static bool is_jwt(Bytes value)
{
    AUTO(free) char *unused = NULL;
    return jwt_make_sentinel(value, NULL, &unused) >= 0;
}

static int capture_values(const MaskOptions *options, Bytes text, Captures *into)
{
    if (options->extract)
        return regex_capture(options->extract, text, into);
    if (options->jwt) {
        AUTO(free) char *error = NULL;
        AUTO(regex_free) Regex *tokens = check_alloc(regex_new(JWT_PATTERN, &error));
        return regex_capture(tokens, text, into);
    }
    if (without_newline(text).len > 0)
        VEC_PUSH(into, without_newline(text));
    return 0;
}

/* The label is the [section] that a secret lies in, and the word before it on its line. `between` is the
 * text since the last secret. */
static char *make_label(Bytes between, Bytes *section)
{
    while (memchr(between.data, '\n', between.len)) {
        Bytes line = bytes_trim(bytes_split_next(&between, '\n'));
        *section = bytes_has_prefix_nocase(line, "[") ? line : *section;
    }
    while (between.len > 0 && !isalnum((unsigned char)between.data[between.len - 1]))
        between.len--;
    size_t start = between.len;
    while (start > 0 && (isalnum((unsigned char)between.data[start - 1]) || between.data[start - 1] == '_'))
        start--;
    return xasprintf("%.*s%.*s", (int)section->len, section->data, (int)(between.len - start),
                     between.data + start);
}

/* People leave spaces and quotes around a value, and the tools that read it drop those. */
static Bytes without_padding(Bytes value)
{
    Bytes trimmed = bytes_trim(value), inner = text_unquoted(value);
    if (inner.len > 0 && inner.len + 2 == trimmed.len && trimmed.data[0] == trimmed.data[trimmed.len - 1])
        return inner;
    return trimmed.len > 0 ? trimmed : value;
}

/* A file that holds nothing but a token can have any name. */
static bool uses_parser(const MaskOptions *options, Bytes text)
{
    Bytes content = text_unquoted(without_byte_order_mark(text));
    while (content.len > 0 && content.data[content.len - 1] == '=')
        content.len--;
    bool has_syntax = false;
    for (size_t i = 0; i < content.len; i++)
        has_syntax |= strchr(" \t\n=:{[", content.data[i]) != nullptr;
    return options->format != FORMAT_UNKNOWN && !options->extract && !options->jwt && has_syntax;
}

static int rewrite_text(const MaskOptions *options, Bytes text, RewriteOptions rewrite, Buffer *out)
{
    rewrite.scan = (ScanOptions){.format = options->format, .level = SCAN_STORE};
    return rewrite_secrets(&rewrite, "line", text, options->diagnostics, out);
}

/* Whether `value` is the sentinel that an earlier mask has put into the text. */
static bool is_taken(const MaskOptions *options, Bytes value)
{
    for (size_t i = 0; i < options->earlier_count; i++)
        VEC_EACH(part, &options->earlier[i].parts)
            if (bytes_equal(value, bytes_from_string(part->secret->sentinel)))
                return true;
    return false;
}

/* The state of one pass of the parser. */
typedef struct {
    const MaskOptions *options;
    SecretMatches *matches;
    size_t next_index;
} ParserPass;

static int collect_secret(void *context, const ConfigField *field, Bytes secret, const char **)
{
    const ParserPass *pass = context;
    SecretMatches *matches = pass->matches;
    if (is_taken(pass->options, secret))
        return REWRITE_KEEP;
    if (secret.len > SECRET_MAX_BYTES || matches->len == MAX_PARTS)
        return -EMSGSIZE;
    /* A list of URLs has no keys, so there the host tells one secret from another. */
    const char *host =
        field->kind == FIELD_TEXT ? memrchr(field->value.data, '@', field->value.len) : nullptr;
    Bytes key = host ? bytes_skip(field->value, (size_t)(host - field->value.data)) : field->key;
    SecretMatch *match = VEC_PUSH(matches, (SecretMatch){.decoded.sensitive = true});
    match->label =
        xasprintf("%.*s %.*s", (int)field->section.len, field->section.data, (int)key.len, key.data);
    buffer_add(&match->decoded, secret);
    match->value = buffer_bytes(&match->decoded);
    return REWRITE_KEEP;
}

/* The parser reports the secrets in the same order as it did to collect_secret(). */
static int insert_sentinel(void *context, const ConfigField *, Bytes secret, const char **ret_replacement)
{
    ParserPass *pass = context;
    if (is_taken(pass->options, secret))
        return REWRITE_KEEP;
    *ret_replacement = pass->matches->items[pass->next_index++].secret->sentinel;
    return REWRITE_REPLACE;
}

static int find_secrets(const MaskOptions *options, Bytes text, SecretMatches *into)
{
    if (uses_parser(options, text)) {
        AUTO(buffer_clear) Buffer unused = {.sensitive = true};
        ParserPass pass = {.options = options, .matches = into};
        TRY(rewrite_text(options, text, (RewriteOptions){.decide = collect_secret, .context = &pass},
                         &unused));
        return into->len > 0 ? 0 : -ENOENT;
    }
    AUTO(vec_free) Captures values = {};
    text = without_byte_order_mark(text);
    TRY(capture_values(options, text, &values));
    Bytes section = bytes_from_string("");
    const char *previous_end = text.data;
    VEC_EACH(value, &values) {
        *value = options->in_file ? without_padding(*value) : *value;
        if (value->len > SECRET_MAX_BYTES || into->len == MAX_PARTS)
            return -EMSGSIZE;
        /* A look-ahead can capture what an earlier match has. */
        if (value->data < previous_end || (options->jwt && !is_jwt(*value)) || is_taken(options, *value))
            continue;
        Bytes between = {previous_end, (size_t)(value->data - previous_end)};
        VEC_PUSH(into, (SecretMatch){.value = *value, .label = make_label(between, &section)});
        previous_end = value->data + value->len;
    }
    return into->len > 0 ? 0 : -ENOENT;
}

typedef struct {
    SecretStore *store;
    const void *owner;
} ClaimMaskContext;

static int mask_claim(void *context, Bytes value, const char **ret)
{
    const ClaimMaskContext *mask_context = context;
    Secret *secret;
    TRY(store_mask(mask_context->store, value, NULL, mask_context->owner, &secret));
    *ret = secret->sentinel;
    return 0;
}

static int mask_part(Masked *masked, SecretStore *store, const MaskOptions *options, SecretMatch *match)
{
    VEC_EACH(part, &masked->parts) {
        if (bytes_equal(part->secret->value, match->value)) {
            match->secret = part->secret;
            return 0;
        }
    }
    AUTO(free) char *sentinel = NULL;
    ClaimMaskContext context = {.store = store, .owner = masked->owner};
    ClaimMasker masker = {.mask = mask_claim, .context = &context, .names = options->claims};
    int r =
        jwt_make_sentinel(match->value, masker.names && masker.names->len > 0 ? &masker : NULL, &sentinel);
    if (r < 0 && r != -EBADMSG)
        return r;
    TRY(store_mask(store, match->value, sentinel, masked->owner, &match->secret));
    VEC_PUSH(&masked->parts, (MaskedPart){.secret = match->secret, .label = TAKE(match->label)});
    return 0;
}

int masked_make(Masked *masked, SecretStore *store, const MaskOptions *options, Bytes text, Buffer *out)
{
    AUTO(secret_matches_clear) SecretMatches matches = {};
    TRY(find_secrets(options, text, &matches));
    VEC_EACH(match, &matches)
        TRY(mask_part(masked, store, options, match));
    if (uses_parser(options, text)) {
        AUTO(buffer_clear) Buffer rewritten = {.sensitive = true};
        ParserPass pass = {.options = options, .matches = &matches};
        TRY(rewrite_text(options, text, (RewriteOptions){.decide = insert_sentinel, .context = &pass},
                         &rewritten));
        store_redact_encoded(store, buffer_bytes(&rewritten), options->shortest_copy, out);
        return 0;
    }
    VEC_EACH(match, &matches) {
        size_t start = (size_t)(match->value.data - text.data);
        store_redact_encoded(store, bytes_truncate(text, start), options->shortest_copy, out);
        buffer_add_text(out, match->secret->sentinel);
        text = bytes_skip(text, start + match->value.len);
    }
    store_redact_encoded(store, text, options->shortest_copy, out);
    return 0;
}

/* Assigns to `part` the matches with its value, or the first free one with its label. Returns 1, 0 or -errno.
 */
static int assign_match(const MaskedPart *part, SecretStore *store, SecretMatches *matches, bool by_value)
{
    bool is_assigned = false;
    VEC_EACH(match, matches) {
        if (by_value ? !bytes_equal(match->value, part->secret->value)
                     : match->secret || !streq(match->label, part->label))
            continue;
        match->secret = part->secret;
        if (!is_assigned && (!by_value || part->secret->is_revoked))
            TRY(store_rotate(store, part->secret, match->value));
        is_assigned = true;
        if (!by_value)
            break;
    }
    return is_assigned;
}

int masked_rotate(const Masked *masked, SecretStore *store, const MaskOptions *options, Bytes text)
{
    AUTO(secret_matches_clear) SecretMatches matches = {};
    AUTO(vec_free) VEC(const MaskedPart *) changed = {};
    int found = find_secrets(options, text, &matches);
    if (found < 0 && found != -ENOENT)
        return found;
    VEC_EACH(part, &masked->parts) {
        int r = assign_match(part, store, &matches, /* by_value= */ true);
        TRY(r);
        if (!r)
            VEC_PUSH(&changed, part);
    }
    /* An equal label must not give this mask's hosts the secret of an earlier mask. */
    for (size_t i = 0; i < options->earlier_count; i++)
        VEC_EACH(part, &options->earlier[i].parts)
            VEC_EACH(match, &matches)
                if (!match->secret && bytes_equal(match->value, part->secret->value))
                    match->secret = part->secret;
    VEC_EACH(part, &changed) {
        int r = assign_match(*part, store, &matches, /* by_value= */ false);
        TRY(r);
        if (!r)
            store_revoke(store, (*part)->secret);
    }
    return 0;
}

void masked_clear(Masked *masked)
{
    VEC_EACH(part, &masked->parts)
        free(part->label);
    free(masked->parts.items);
}
