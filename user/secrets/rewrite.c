#include "secrets/rewrite.h"

#include "base/encoding.h"
#include "secrets/detector.h"

typedef struct {
    const RewriteOptions *options;
    const char *copied; /* the text before this is in `out` already */
    Buffer *out;
    int error;
} Rewrite;

static void replace_range(Rewrite *rewrite, Bytes range, Bytes replacement)
{
    if (range.data < rewrite->copied) /* part of an entry that has been removed */
        return;
    buffer_add(rewrite->out, (Bytes){rewrite->copied, (size_t)(range.data - rewrite->copied)});
    buffer_add(rewrite->out, replacement);
    rewrite->copied = range.data + range.len;
}

/* Returns the secret, which points into *decoded. What comes before it there is a login's "user:". */
static Bytes decode_span(const SecretSpan *span, Buffer *decoded)
{
    if (span->encoding == SPAN_PLAIN)
        buffer_add(decoded, span->text);
    else if (span->encoding == SPAN_PERCENT)
        percent_decode(span->text, decoded);
    else
        base64_decode(span->text, decoded);
    Bytes secret = buffer_bytes(decoded);
    if (span->encoding == SPAN_BASE64_LOGIN)
        bytes_split_next(&secret, ':');
    /* Some hosts take the token as the user, with no password. */
    return secret.len > 0 || decoded->len == 0 ? secret
                                               : bytes_truncate(buffer_bytes(decoded), decoded->len - 1);
}

/* Appends what stands for the span, and sets *ret_range to the part of the value that this replaces. */
static int rewrite_span(const Rewrite *rewrite, const ConfigField *field, const SecretSpan *span,
                        Bytes *ret_range, Buffer *out)
{
    AUTO(buffer_clear) Buffer decoded = {.sensitive = true};
    AUTO(buffer_clear) Buffer replaced = {.sensitive = true};
    const char *replacement = "";
    Bytes secret = decode_span(span, &decoded), whole = buffer_bytes(&decoded);
    if (secret.len == 0)
        return REWRITE_KEEP;
    int action = rewrite->options->decide(rewrite->options->context, field, secret, &replacement);
    *ret_range = action == REWRITE_REMOVE ? span->removal : span->text;
    if (action != REWRITE_REPLACE)
        return action;
    size_t start = (size_t)(secret.data - whole.data);
    buffer_add(&replaced, bytes_truncate(whole, start));
    buffer_add_text(&replaced, replacement);
    buffer_add(&replaced, bytes_skip(whole, start + secret.len));
    if (span->encoding == SPAN_BASE64 || span->encoding == SPAN_BASE64_LOGIN)
        base64_encode(buffer_bytes(&replaced), out);
    else
        buffer_add(out, buffer_bytes(&replaced));
    return action;
}

static void set_value(Rewrite *rewrite, const ConfigField *field, Bytes value)
{
    FileFormat format = rewrite->options->scan.format;
    /* Keep the file's quotes if the value has no escapes. An empty plain scalar would be YAML's null. */
    const char *verbatim = memmem(field->raw.data, field->raw.len, field->value.data, field->value.len);
    if (verbatim && (value.len > 0 || field->kind == FIELD_TEXT ||
                     (format != FORMAT_YAML && field->raw.len > field->value.len))) {
        replace_range(rewrite, (Bytes){verbatim, field->value.len}, value);
        return;
    }
    AUTO(buffer_clear) Buffer quoted = {.sensitive = true};
    format_quote(format, field, value, &quoted);
    replace_range(rewrite, field->raw, buffer_bytes(&quoted));
}

static void visit_field(void *context, const ConfigField *field)
{
    Rewrite *rewrite = context;
    const RewriteOptions *options = rewrite->options;
    AUTO(vec_free) SecretSpans spans = {};
    if (rewrite->error < 0 || field->value.len == 0)
        return;
    if (options->is_known && options->is_known(options->context, field))
        VEC_PUSH(&spans, (SecretSpan){.text = field->value, .removal = field->value});
    else
        field_scan(field, &options->scan, &spans);

    AUTO(buffer_clear) Buffer value = {.sensitive = true};
    const char *copied = field->value.data;
    VEC_EACH(span, &spans) {
        AUTO(buffer_clear) Buffer replacement = {.sensitive = true};
        Bytes range;
        int action = rewrite_span(rewrite, field, span, &range, &replacement);
        if (action < 0)
            rewrite->error = action;
        if (action <= REWRITE_KEEP)
            continue;
        if (range.data > copied)
            buffer_add(&value, (Bytes){copied, (size_t)(range.data - copied)});
        buffer_add(&value, buffer_bytes(&replacement));
        copied = range.data + range.len;
    }
    if (copied == field->value.data)
        return;
    buffer_add(&value, bytes_skip(field->value, (size_t)(copied - field->value.data)));
    if (value.len == 0 && field->entry.len > 0)
        replace_range(rewrite, field->entry, bytes_from_string(""));
    else
        set_value(rewrite, field,
                  value.len == 0 && options->removed_value ? bytes_from_string(options->removed_value)
                                                           : buffer_bytes(&value));
}

int rewrite_secrets(const RewriteOptions *options, const char *name, Bytes text, Diagnostics *diagnostics,
                    Buffer *out)
{
    Rewrite rewrite = {.options = options, .copied = text.data, .out = out};
    TRY(format_parse(options->scan.format, name, text, (FieldVisitor){visit_field, &rewrite}, diagnostics));
    buffer_add(out, bytes_skip(text, (size_t)(rewrite.copied - text.data)));
    return rewrite.error;
}

static int stop_at_secret(void *, const ConfigField *, Bytes, const char **)
{
    return -EEXIST;
}

int rewrite_find_secret(const ScanOptions *options, Bytes text)
{
    AUTO(diagnostics_clear) Diagnostics unused = {};
    AUTO(buffer_clear) Buffer copy = {.sensitive = true};
    int r = rewrite_secrets(&(RewriteOptions){.scan = *options, .decide = stop_at_secret}, "", text, &unused,
                            &copy);
    return r == -EEXIST ? 1 : r;
}

static int stop_at_new_secret(void *context, const ConfigField *field, Bytes, const char **)
{
    return bytes_contain(*(const Bytes *)context, field->raw) ? REWRITE_KEEP : -EEXIST;
}

/* It could be a copy of a secret that only the supervisor's store knows. */
static bool has_generated_value(void *, const ConfigField *field)
{
    return detector_looks_generated(field->value);
}

bool rewrite_has_only_secrets_of(const ScanOptions *options, Bytes text, Bytes original)
{
    AUTO(diagnostics_clear) Diagnostics unused = {};
    AUTO(buffer_clear) Buffer copy = {.sensitive = true};
    RewriteOptions rewrite = {.scan = *options,
                              .decide = stop_at_new_secret,
                              .is_known = has_generated_value,
                              .context = &original};
    return rewrite_secrets(&rewrite, "", text, &unused, &copy) == 0;
}
