#include "secrets/encoded_copies.h"

#include <ctype.h>

#include "secrets/store_internal.h"

/* A shorter secret would be found in decoded noise by chance. */
static constexpr size_t SHORTEST_ENCODED_COPY = 8;

typedef struct {
    bool (*is_member)(char byte);
    /* Appends `run` without its secrets, and returns one of them; or returns NULL and appends nothing. */
    const Secret *(*redact)(const SecretStore *store, Bytes run, size_t shortest, Buffer *out);
} Codec;

/* A denied secret, which has no sentinel, takes precedence: the caller then withholds the whole text. */
static const Secret *choose_secret(const Secret *earlier, const Secret *later)
{
    return later && (!earlier || !later->sentinel) ? later : earlier;
}

static bool is_base64(char byte)
{
    return isalnum((unsigned char)byte) || byte == '+' || byte == '/' || byte == '-' || byte == '_' ||
           byte == '=';
}

static const Secret *redact_base64(const SecretStore *store, Bytes run, size_t shortest, Buffer *out)
{
    const Secret *found = nullptr;
    size_t start_length = out->len;
    while (run.len > 0) {
        /* "=" pads the end, and also stands in "name=value". */
        const char *equals = memchr(run.data, '=', run.len);
        Bytes digits = bytes_truncate(run, equals ? (size_t)(equals - run.data) : run.len);
        Bytes piece = bytes_truncate(run, digits.len + bytes_span(bytes_skip(run, digits.len), "="));
        run = bytes_skip(run, piece.len);
        const Secret *secret = nullptr;
        /* The encoded text can start anywhere in the run, as after a path. */
        for (size_t offset = 0; !secret && offset < 4 && digits.len >= offset + SHORTEST_ENCODED_COPY;
             offset++) {
            AUTO(buffer_clear) Buffer decoded = {.sensitive = true};
            AUTO(buffer_clear) Buffer redacted = {.sensitive = true};
            Bytes encoded = bytes_skip(digits, offset);
            encoded.len -= encoded.len % 4 == 1;
            if (!base64url_decode(encoded, &decoded) ||
                !(secret = store_redact(store, buffer_bytes(&decoded), shortest, &redacted)))
                continue;
            buffer_add(out, bytes_truncate(digits, offset));
            bool is_url_safe =
                memchr(encoded.data, '-', encoded.len) || memchr(encoded.data, '_', encoded.len);
            (is_url_safe ? base64url_encode : base64_encode)(buffer_bytes(&redacted), out);
        }
        if (!secret)
            buffer_add(out, piece);
        found = choose_secret(found, secret);
    }
    if (!found)
        buffer_truncate(out, start_length);
    return found;
}

static bool is_graphic(char byte)
{
    return isgraph((unsigned char)byte);
}

/* Consumes the next character of *text, or its escape. */
static Bytes take_percent_unit(Bytes *text)
{
    bool is_escape = text->len > 2 && text->data[0] == '%' && isxdigit((unsigned char)text->data[1]) &&
                     isxdigit((unsigned char)text->data[2]);
    Bytes unit = bytes_truncate(*text, is_escape ? 3 : 1);
    *text = bytes_skip(*text, unit.len);
    return unit;
}

static const Secret *redact_percent(const SecretStore *store, Bytes run, size_t shortest, Buffer *out)
{
    if (!memchr(run.data, '%', run.len))
        return nullptr;
    AUTO(buffer_clear) Buffer decoded = {.sensitive = true};
    percent_decode(run, &decoded);
    const Secret *found = nullptr;
    size_t start_length = out->len, offset;
    Bytes rest = buffer_bytes(&decoded);
    for (const Pattern *pattern; (pattern = pattern_set_find(&store->values, rest, false, &offset));) {
        bool is_copy = pattern->text.len >= shortest;
        size_t kept_count = offset + !is_copy, removed_count = is_copy ? pattern->text.len : 0;
        for (size_t i = 0; i < kept_count + removed_count; i++) {
            Bytes unit = take_percent_unit(&run);
            buffer_add(out, bytes_truncate(unit, i < kept_count ? unit.len : 0));
        }
        rest = bytes_skip(rest, kept_count + removed_count);
        if (is_copy) {
            encode(ENCODING_PERCENT, pattern->replacement, out);
            found = choose_secret(found, pattern->secret);
        }
    }
    buffer_add(out, run);
    if (!found)
        buffer_truncate(out, start_length);
    return found;
}

static const Secret *redact_runs(const SecretStore *store, Codec codec, Bytes text, size_t shortest,
                                 Buffer *out)
{
    const Secret *found = nullptr;
    size_t copied = 0;
    for (size_t start = 0, end; start < text.len; start = end + 1) {
        for (end = start; end < text.len && codec.is_member(text.data[end]);)
            end++;
        if (end - start < shortest)
            continue;
        buffer_add(out, bytes_skip(bytes_truncate(text, start), copied));
        const Secret *secret =
            codec.redact(store, bytes_skip(bytes_truncate(text, end), start), shortest, out);
        copied = secret ? end : start;
        found = choose_secret(found, secret);
    }
    buffer_add(out, bytes_skip(text, copied));
    return found;
}

const Secret *store_redact_encoded(const SecretStore *store, Bytes text, size_t shortest, Buffer *out)
{
    if (store->values.patterns.len == 0)
        return store_redact(store, text, shortest, out);
    AUTO(buffer_clear) Buffer without_plain = {.sensitive = true};
    AUTO(buffer_clear) Buffer without_percent = {.sensitive = true};
    const Secret *found = store_redact(store, text, shortest, &without_plain);
    shortest = size_max(shortest, SHORTEST_ENCODED_COPY);
    found = choose_secret(found, redact_runs(store, (Codec){is_graphic, redact_percent},
                                             buffer_bytes(&without_plain), shortest, &without_percent));
    return choose_secret(found, redact_runs(store, (Codec){is_base64, redact_base64},
                                            buffer_bytes(&without_percent), shortest, out));
}
