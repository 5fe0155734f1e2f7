#include "staging/secret_map.h"

#include <ctype.h>

#include "secrets/field_scan.h"

/* A sentinel has at least 80 random bits, which take this many letters and digits. */
static constexpr size_t SHORTEST_SENTINEL = 14;
/* Bounds the quadratic searches below. */
static constexpr size_t SECRET_LIMIT = 1000;

static void clear_secrets(FoundSecrets *secrets)
{
    VEC_EACH(secret, secrets) {
        free(secret->location);
        free_wiped(secret->value);
        free_wiped(secret->raw);
    }
    free(secrets->items);
    *secrets = (FoundSecrets){};
}
#define clear_secrets_auto clear_secrets

void secret_map_clear(SecretMap *map)
{
    clear_secrets(&map->base);
    clear_secrets(&map->other);
}

static const FoundSecret *find_secret(const FoundSecrets *secrets, const char *location, size_t number)
{
    VEC_EACH(secret, secrets)
        if (secret->number == number && streq(secret->location, location))
            return secret;
    return nullptr;
}

static size_t count_at_location(const FoundSecrets *secrets, const char *location)
{
    size_t count = 0;
    VEC_EACH(secret, secrets)
        count += streq(secret->location, location);
    return count;
}

/* A policy can mask a value that the detector does not report. */
static bool has_sentinel_shape(Bytes value)
{
    size_t run_length = 0, longest_run = 0;
    for (size_t i = 0; i < value.len; i++) {
        bool is_alphanumeric = isalnum((unsigned char)value.data[i]);
        if (!is_alphanumeric && !strchr("._-", value.data[i]))
            return false;
        run_length = is_alphanumeric ? run_length + 1 : 0;
        longest_run = size_max(longest_run, run_length);
    }
    return longest_run >= SHORTEST_SENTINEL;
}

static char *format_location(const ConfigField *field)
{
    Buffer location = {};
    if (field->section.len > 0) {
        buffer_add(&location, field->section);
        buffer_add_byte(&location, '.');
    }
    if (field->key.len > 0)
        buffer_add(&location, field->key);
    return buffer_take(&location);
}

typedef struct {
    FileFormat format;
    const FoundSecrets *base; /* nullptr while `base` itself is scanned */
    FoundSecrets *into;
} Collector;

static void collect_field(void *context, const ConfigField *field)
{
    const Collector *collector = context;
    if (field->value.len == 0 || collector->into->len >= SECRET_LIMIT)
        return;
    AUTO(free) char *location = format_location(field);
    AUTO(vec_free) SecretSpans spans = {};
    field_scan(field, &(ScanOptions){.format = collector->format, .level = SCAN_DETECTED}, &spans);
    bool is_detected = spans.len > 0, is_whole = false;
    if (field->kind == FIELD_VALUE && collector->base) {
        const FoundSecret *original = find_secret(collector->base, location, 1);
        is_whole = original && original->is_whole;
    } else if (field->kind == FIELD_VALUE) {
        is_whole = !is_detected && has_sentinel_shape(field->value);
    }
    if (is_whole) {
        spans.len = 0;
        VEC_PUSH(&spans, (SecretSpan){.text = field->value});
    }
    for (size_t i = 0; i < spans.len && collector->into->len < SECRET_LIMIT; i++) {
        Bytes text = spans.items[i].text;
        VEC_PUSH(collector->into, (FoundSecret){
                                      .location = xstrdup(location),
                                      .value = bytes_copy(text),
                                      .raw = bytes_copy(field->raw),
                                      .is_verbatim = bytes_contain(field->raw, text),
                                      .is_whole = text.len == field->value.len,
                                      .is_detected = is_detected,
                                      .number = count_at_location(collector->into, location) + 1,
                                  });
    }
}

/* Malformed text yields the secrets before its first error. */
static void collect_secrets(FileFormat format, Bytes text, const FoundSecrets *base, FoundSecrets *into)
{
    AUTO(diagnostics_clear) Diagnostics diagnostics = {};
    Collector collector = {.format = format, .base = base, .into = into};
    (void)format_parse(format, "", text, (FieldVisitor){.visit = collect_field, .context = &collector},
                       &diagnostics);
}

void secret_map_build(FileFormat format, Bytes base, Bytes other, SecretMap *ret)
{
    *ret = (SecretMap){.format = format, .base_text = base, .other_text = other};
    collect_secrets(format, base, nullptr, &ret->base);
    collect_secrets(format, other, &ret->base, &ret->other);
}

/* Returns nullptr unless `secret` can be a sentinel, and the other version has a different value for it. */
static const FoundSecret *find_counterpart(const SecretMap *map, const FoundSecret *secret)
{
    const FoundSecret *counterpart = find_secret(&map->other, secret->location, secret->number);
    if (!counterpart || strlen(secret->value) < SHORTEST_SENTINEL ||
        streq(secret->value, counterpart->value) ||
        count_at_location(&map->base, secret->location) != count_at_location(&map->other, secret->location))
        return nullptr;
    return counterpart;
}

/* Returns the number of occurrences of `pattern`. Only counts them if `out` is nullptr. */
static size_t replace_all(Bytes text, const char *pattern, const char *replacement, Buffer *out)
{
    size_t count = 0, length = strlen(pattern);
    for (const char *match; length > 0 && (match = memmem(text.data, text.len, pattern, length)); count++) {
        if (out) {
            buffer_add(out, bytes_truncate(text, (size_t)(match - text.data)));
            buffer_add_text(out, replacement);
        }
        text = bytes_skip(text, (size_t)(match - text.data) + length);
    }
    if (out)
        buffer_add(out, text);
    return count;
}

static void replace_in_buffer(Buffer *buffer, const char *pattern, const char *replacement)
{
    AUTO(buffer_clear) Buffer original = EXCHANGE(*buffer, (Buffer){.sensitive = true});
    replace_all(buffer_bytes(&original), pattern, replacement, buffer);
}

/* Translates the secrets of `location`, or all if that is nullptr. */
static void translate_secrets(const SecretMap *map, const char *location, Bytes text, Buffer *out)
{
    AUTO(buffer_clear) Buffer result = {.sensitive = true};
    buffer_add(&result, text);
    VEC_EACH(secret, &map->base) {
        if (location && !streq(location, secret->location))
            continue;
        const FoundSecret *counterpart = find_counterpart(map, secret);
        if (counterpart && counterpart->is_verbatim && secret->is_verbatim)
            replace_in_buffer(&result, secret->value, counterpart->value);
        else if (counterpart)
            replace_in_buffer(&result, secret->raw, counterpart->raw);
    }
    buffer_add(out, buffer_bytes(&result));
}

typedef struct {
    const SecretMap *map;
    Bytes rest; /* the text that is not in `out` yet */
    Buffer *out;
} Translator;

static void translate_field(void *context, const ConfigField *field)
{
    Translator *translator = context;
    AUTO(free) char *location = format_location(field);
    size_t offset = (size_t)(field->raw.data - translator->rest.data);
    buffer_add(translator->out, bytes_truncate(translator->rest, offset));
    translate_secrets(translator->map, location, field->raw, translator->out);
    translator->rest = bytes_skip(translator->rest, offset + field->raw.len);
}

void secret_map_translate(const SecretMap *map, Bytes text, Buffer *out)
{
    /* Two keys can share a sentinel and encode its secret differently, so each key's own counterpart comes
     * first. What remains has been moved. */
    AUTO(diagnostics_clear) Diagnostics diagnostics = {};
    AUTO(buffer_clear) Buffer by_location = {.sensitive = true};
    Translator translator = {.map = map, .rest = text, .out = &by_location};
    (void)format_parse(map->format, "", text,
                       (FieldVisitor){.visit = translate_field, .context = &translator}, &diagnostics);
    buffer_add(&by_location, translator.rest);
    translate_secrets(map, nullptr, buffer_bytes(&by_location), out);
}

void secret_map_conceal(const SecretMap *map, Bytes text, Buffer *out)
{
    AUTO(buffer_clear) Buffer result = {.sensitive = true};
    buffer_add(&result, text);
    VEC_EACH(secret, &map->base) {
        if (!secret->is_detected && !find_counterpart(map, secret))
            continue;
        AUTO(free)
        char *label = xasprintf("<secret of %s>", *secret->location ? secret->location : "a comment");
        replace_in_buffer(&result, secret->is_verbatim ? secret->value : secret->raw, label);
    }
    buffer_add(out, buffer_bytes(&result));
}

const char *secret_map_find_stale(const SecretMap *map, Bytes text)
{
    VEC_EACH(secret, &map->base) {
        Bytes value = bytes_from_string(secret->value);
        if (value.len >= SHORTEST_SENTINEL && bytes_contain(text, value) &&
            !bytes_contain(map->other_text, value))
            return secret->location;
    }
    return nullptr;
}

/* Returns how often `value` occurs in `text` besides the secrets that were `found` there. */
static size_t count_unreported(Bytes text, const FoundSecrets *found, const char *value)
{
    size_t count = replace_all(text, value, nullptr, nullptr);
    VEC_EACH(secret, found)
        count -= count > 0 && secret->is_detected && streq(secret->value, value);
    return count;
}

/* Whether `candidate`, a secret of a translated text, is a correct and masked counterpart of `sentinel`. */
static bool is_restored(const SecretMap *map, const char *sentinel, const FoundSecret *candidate)
{
    VEC_EACH(secret, &map->base) {
        const FoundSecret *counterpart =
            streq(secret->value, sentinel) ? find_counterpart(map, secret) : nullptr;
        if (!counterpart || !streq(candidate->value, counterpart->value))
            continue;
        /* Whether a loader expands these depends on the quotes, so the field must stay as it is written. */
        if (counterpart->is_whole && strpbrk(counterpart->value, "$`\\") &&
            !streq(candidate->raw, counterpart->raw))
            continue;
        if (candidate->is_detected || streq(candidate->location, secret->location))
            return true;
    }
    return false;
}

/* Returns how many occurrences of `sentinel` in `text` do not become such a counterpart. */
static size_t count_unrestored(const SecretMap *map, const char *sentinel, Bytes text,
                               const FoundSecrets *found)
{
    size_t count = replace_all(text, sentinel, nullptr, nullptr);
    VEC_EACH(candidate, found)
        count -= count > 0 && is_restored(map, sentinel, candidate);
    return count;
}

const char *secret_map_find_exposed(const SecretMap *map, Bytes text, Bytes translated)
{
    AUTO(clear_secrets) FoundSecrets found = {};
    collect_secrets(map->format, translated, &map->base, &found);
    VEC_EACH(secret, &map->base) {
        /* `base` can have further copies of a secret, which the session's view masks by their value. */
        if (find_counterpart(map, secret) &&
            count_unrestored(map, secret->value, text, &found) >
                count_unrestored(map, secret->value, map->base_text, &map->other))
            return secret->location;
    }
    return nullptr;
}

const char *secret_map_find_unmasked(const SecretMap *map, Bytes merged)
{
    AUTO(clear_secrets) FoundSecrets found = {};
    collect_secrets(map->format, merged, &map->base, &found);
    VEC_EACH(secret, &map->other) {
        /* A short secret can also be an ordinary word that the session has added. */
        if (secret->is_detected && strlen(secret->value) >= SHORTEST_SENTINEL &&
            count_unreported(merged, &found, secret->value) >
                count_unreported(map->other_text, &map->other, secret->value))
            return secret->location;
    }
    return nullptr;
}
