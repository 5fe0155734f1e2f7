#include "fuzz.h"
#include "secrets/encoded_copies.h"
#include "secrets/rewrite.h"

/* `context` is the text that no field has covered yet. */
static void check_range(void *context, const ConfigField *field)
{
    Bytes *rest = context;
    assert(field->raw.data >= rest->data && field->raw.data + field->raw.len <= rest->data + rest->len);
    *rest = bytes_skip(*rest, (size_t)(field->raw.data + field->raw.len - rest->data));
}

static int decide_by_length(void *, const ConfigField *, Bytes secret, const char **ret_replacement)
{
    *ret_replacement = SENTINEL;
    return secret.len % 2 ? REWRITE_REMOVE : REWRITE_REPLACE;
}

/* Fields lie in the text, in order, and JSON stays JSON when its secrets change. */
void fuzz_formats(Bytes input)
{
    unsigned choice = take_choice(&input);
    FileFormat format = (FileFormat)(FORMAT_DOTENV + choice % (FORMAT_COUNT - FORMAT_DOTENV));
    AUTO(diagnostics_clear) Diagnostics diagnostics = {};
    AUTO(buffer_clear) Buffer redacted = {};
    AUTO(buffer_clear) Buffer rewritten = {};
    store_redact_encoded(shared_proxy()->store, input, 1, &redacted);

    Bytes rest = input;
    int parsed = format_parse(format, "input", input, (FieldVisitor){check_range, &rest}, &diagnostics);
    RewriteOptions options = {.scan = {.format = format, .level = choice & 0x80 ? SCAN_DETECTED : SCAN_STORE},
                              .decide = decide_by_length};
    assert(rewrite_secrets(&options, "input", input, &diagnostics, &rewritten) == parsed);
    rest = buffer_bytes(&rewritten);
    if (parsed == 0 && format == FORMAT_JSON && !memchr(input.data, '\\', input.len) &&
        !memchr(input.data, '*', input.len))
        assert(format_parse(format, "output", rest, (FieldVisitor){check_range, &rest}, &diagnostics) == 0);
}
