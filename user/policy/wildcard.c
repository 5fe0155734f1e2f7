#include "policy/wildcard.h"

#include <ctype.h>

/* Removes "${name}" from the start of *pattern, and returns its definition. */
static const char *take_definition(Bytes *pattern, const cJSON *definitions)
{
    AUTO(free) char *name = bytes_copy(bytes_skip(bytes_split_next(pattern, '}'), strlen("${")));
    const char *definition = json_text(definitions, name);
    if (!definition)
        abort();
    return definition;
}

/* The length of the alternative that starts `text`, up to its "," or "}". */
static size_t get_alternative_length(const char *text)
{
    size_t length = 0;
    for (int depth = 0; text[length] && (depth > 0 || !strchr(",}", text[length])); length++)
        depth += (text[length] == '{') - (text[length] == '}');
    return length;
}

void wildcard_expand(const char *pattern, const cJSON *definitions, Strings *patterns)
{
    int start = (int)strcspn(pattern, "${");
    if (!pattern[start]) {
        strings_append_owned(patterns, xstrdup(pattern));
        return;
    }
    if (pattern[start] == '$') {
        Bytes rest = bytes_from_string(pattern + start);
        const char *definition = take_definition(&rest, definitions);
        AUTO(free) char *expanded = xasprintf("%.*s%s%s", start, pattern, definition, rest.data);
        wildcard_expand(expanded, definitions, patterns);
        return;
    }
    const char *end = pattern + start;
    while (*end == '{' || *end == ',')
        end += 1 + get_alternative_length(end + 1);
    for (const char *alternative = pattern + start + 1; alternative <= end;) {
        int length = (int)get_alternative_length(alternative);
        AUTO(free) char *expanded = xasprintf("%.*s%.*s%s", start, pattern, length, alternative, end + 1);
        wildcard_expand(expanded, definitions, patterns);
        alternative += length + 1;
    }
}

void wildcard_translate(Bytes pattern, char separator, const cJSON *definitions, Buffer *out)
{
    while (pattern.len > 0) {
        if (bytes_has_prefix_nocase(pattern, "${")) {
            wildcard_translate(bytes_from_string(take_definition(&pattern, definitions)), separator,
                               definitions, out);
            continue;
        }
        bool crosses_separator = bytes_has_prefix_nocase(pattern, "**");
        char character = pattern.data[0];
        pattern = bytes_skip(pattern, crosses_separator ? 2 : 1);
        if (crosses_separator)
            buffer_add_text(out, ".*");
        else if (character == '*')
            buffer_format(out, "[^%c]*", separator);
        else if (character == '{')
            buffer_add_text(out, "(?:");
        else if (character == ',')
            buffer_add_byte(out, '|');
        else if (character == '}')
            buffer_add_byte(out, ')');
        else if (isalnum((unsigned char)character))
            buffer_add_byte(out, character);
        else
            buffer_format(out, "\\%c", character);
    }
}

Regex *wildcard_compile_expression(const char *expression)
{
    AUTO(free) char *anchored = xasprintf("(?is)\\A(%s)\\z", expression);
    AUTO(free) char *error = nullptr;
    Regex *regex = regex_new(anchored, &error);
    if (!regex)
        abort();
    return regex;
}

Regex *wildcard_compile_hosts(const cJSON *patterns, const cJSON *definitions)
{
    AUTO(buffer_clear) Buffer expression = {};
    JSON_EACH(pattern, patterns) {
        if (expression.len > 0)
            buffer_add_byte(&expression, '|');
        wildcard_translate(bytes_from_string(pattern->valuestring), '.', definitions, &expression);
    }
    return wildcard_compile_expression(buffer_bytes(&expression).data);
}

int wildcard_match(const Regex *regex, Bytes text)
{
    AUTO(vec_free) Captures captures = {};
    TRY(regex_capture(regex, text, &captures));
    return captures.len > 0;
}
