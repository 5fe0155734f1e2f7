#include "base/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#define AS_JAVASCRIPT (PCRE2_ALT_BSUX | PCRE2_ALLOW_EMPTY_CLASS | PCRE2_MATCH_UNSET_BACKREF)

struct Regex {
    pcre2_code *code;
};

DEFINE_AUTO(pcre2_compile_context *, pcre2_compile_context_free)
DEFINE_AUTO(pcre2_match_data *, pcre2_match_data_free)

Regex *regex_new(const char *pattern, char **ret_error)
{
    AUTO(pcre2_compile_context_free)
    pcre2_compile_context *context = check_alloc(pcre2_compile_context_create(NULL));
    pcre2_set_newline(context, PCRE2_NEWLINE_ANYCRLF);
    int error;
    size_t offset;
    AUTO(regex_free) Regex *regex = NEW(Regex);
    /* By bytes: checking UTF-8 would read the rest of the text again for every match. */
    regex->code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, AS_JAVASCRIPT | PCRE2_MULTILINE,
                                &error, &offset, context);
    if (!regex->code) {
        PCRE2_UCHAR message[128];
        pcre2_get_error_message(error, message, sizeof(message));
        *ret_error = xasprintf("%s, at character %zu", message, offset);
        return NULL;
    }
    uint32_t group_count = 0;
    pcre2_pattern_info(regex->code, PCRE2_INFO_CAPTURECOUNT, &group_count);
    if (group_count > 0)
        return TAKE(regex);
    *ret_error = xstrdup("it needs a (group) around the secret");
    return NULL;
}

void regex_free(Regex *regex)
{
    if (regex)
        pcre2_code_free(regex->code);
    free(regex);
}

int regex_capture(const Regex *regex, Bytes text, Captures *into)
{
    AUTO(pcre2_match_data_free)
    pcre2_match_data *match = check_alloc(pcre2_match_data_create_from_pattern(regex->code, NULL));
    const size_t *offsets = pcre2_get_ovector_pointer(match);
    for (size_t from = 0; from <= text.len; from = size_max(offsets[1], from + 1)) {
        int group_count = pcre2_match(regex->code, (PCRE2_SPTR)text.data, text.len, from, 0, match, NULL);
        if (group_count < 0)
            return group_count == PCRE2_ERROR_NOMATCH ? 0 : -E2BIG;
        if (group_count > 1 && offsets[3] > offsets[2])
            VEC_PUSH(into, bytes_skip(bytes_truncate(text, offsets[3]), offsets[2]));
    }
    return 0;
}
