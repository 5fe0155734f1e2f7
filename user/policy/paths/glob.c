#include "policy/paths/glob.h"

#include "base/path.h"

/* Returns the length of the set that starts `text`, or 0 when its bracket is a plain character. */
static size_t get_set_length(Bytes text)
{
    if (text.data[0] != '[')
        return 0;
    size_t first = text.len > 1 && (text.data[1] == '!' || text.data[1] == '^') ? 2 : 1;
    for (size_t i = first + 1; i < text.len; i++)
        if (text.data[i] == ']')
            return i + 1;
    return 0;
}

bool glob_has_wildcard(Bytes component)
{
    for (size_t i = 0; i < component.len; i++) {
        char character = component.data[i];
        if (character == '*' || character == '?' || get_set_length(bytes_skip(component, i)) > 0)
            return true;
        i += character == '\\';
    }
    return false;
}

static int emit_token(Glob *glob, enum glob_op op, uint8_t low, uint8_t high)
{
    if (glob->len == GLOB_MAX_TOKENS)
        return -E2BIG;
    glob->tokens[glob->len++] = (struct glob_token){.op = (uint8_t)op, .low = low, .high = high};
    return 0;
}

static int emit_set(Glob *glob, Bytes set)
{
    const uint8_t *at = (const uint8_t *)set.data + 1, *end = at + set.len - 2;
    enum glob_op last = *at == '!' || *at == '^' ? GLOB_NOT_IN : GLOB_IN;
    for (at += last == GLOB_NOT_IN; at < end;) {
        /* The set ends at the first bracket, which is that of a class such as [:digit:]. */
        if (end - at >= 4 && at[0] == '[' && strchr(":=.", at[1]) && end[-1] == at[1])
            return -ENOTSUP;
        bool range = end - at >= 3 && at[1] == '-';
        uint8_t low = at[0], high = at[range ? 2 : 0];
        at += range ? 3 : 1;
        if (low >= 0x80 || high >= 0x80)
            return -EILSEQ;
        if (low > high)
            return -ERANGE;
        TRY(emit_token(glob, at < end ? GLOB_OR : last, low, high));
    }
    return 0;
}

int glob_compile(Bytes component, Glob *ret)
{
    Glob glob = {};
    for (Bytes rest = component; rest.len > 0;) {
        size_t length = get_set_length(rest);
        if (length > 0) {
            TRY(emit_set(&glob, bytes_truncate(rest, length)));
        } else if (rest.data[0] == '*' || rest.data[0] == '?') {
            length = 1;
            TRY(emit_token(&glob, rest.data[0] == '*' ? GLOB_STAR : GLOB_NOT_IN, 0, 0));
        } else {
            length = rest.data[0] == '\\' && rest.len > 1 ? 2 : 1;
            TRY(emit_token(&glob, GLOB_IN, (uint8_t)rest.data[length - 1], (uint8_t)rest.data[length - 1]));
        }
        rest = bytes_skip(rest, length);
    }
    TRY(emit_token(&glob, GLOB_END, 0, 0));
    *ret = glob;
    return 0;
}

bool glob_match(const Glob *glob, Bytes name)
{
    uint8_t text[MATCH_NAME_SIZE];
    size_t length = size_min(name.len, sizeof(text) - 1);
    memcpy(text, name.data, length);
    text[length] = 0;

    struct glob_run run = {};
    while (!glob_step(&run, glob->tokens, text))
        continue;
    return run.matched;
}

char *glob_escape(const char *path)
{
    Buffer pattern = {};
    for (; *path; path++) {
        if (strchr("*?[\\", *path))
            buffer_add_byte(&pattern, '\\');
        buffer_add_byte(&pattern, *path);
    }
    return buffer_take(&pattern);
}

char *glob_unescape(Bytes pattern)
{
    Buffer path = {};
    for (size_t i = 0; i < pattern.len; i++) {
        i += pattern.data[i] == '\\' && i + 1 < pattern.len;
        buffer_add_byte(&path, pattern.data[i]);
    }
    return buffer_take(&path);
}

char *glob_fixed_part(const char *pattern)
{
    Buffer path = {};
    buffer_add_byte(&path, '/');
    for (Bytes rest = bytes_from_string(pattern), name = path_next(&rest);
         name.len > 0 && !glob_has_wildcard(name); name = path_next(&rest)) {
        AUTO(free) char *literal = glob_unescape(name);
        path_push(&path, bytes_from_string(literal));
    }
    return buffer_take(&path);
}
