#include "policy/settings/schema.h"

#include <ctype.h>

#include "policy/settings/keys.h"

/* Whether at most `max_edits` insertions, deletions, changes or swaps turn one name into the other.
 * Case and separators are ignored. */
static bool is_similar(const char *actual, const char *expected, int max_edits)
{
    for (;; actual++, expected++) {
        actual += strspn(actual, "_-. ");
        if (!*actual || tolower((unsigned char)*actual) != tolower((unsigned char)*expected))
            break;
    }
    if (!*actual || !*expected)
        return strlen(actual) + strlen(expected) <= (size_t)max_edits;
    bool swapped = actual[0] == expected[1] && actual[1] == expected[0];
    return max_edits > 0 && (is_similar(actual + 1, expected, max_edits - 1) ||
                             is_similar(actual, expected + 1, max_edits - 1) ||
                             is_similar(actual + 1, expected + 1, max_edits - 1) ||
                             (swapped && is_similar(actual + 2, expected + 2, max_edits - 1)));
}

static bool is_similar_to_key(const char *actual, const Key *key)
{
    return is_similar(actual, key->name, strlen(key->name) < 6 ? 1 : 2);
}

/* Returns the full path of a protecting key, at any depth, that `actual` could mean. */
static char *find_misplaced_key(const Key *keys, const char *prefix, const char *actual)
{
    for (const Key *key = keys; key->name; key++) {
        AUTO(free) char *path = xasprintf("%s%s%s", prefix, *prefix ? "." : "", key->name);
        /* A key can also be written as its whole dotted path, which Claude Code would not read. */
        if (key->flags & PROTECTS && (is_similar_to_key(actual, key) || streq(actual, path)))
            return TAKE(path);
        char *nested_path = key->type == TYPE_OBJECT ? find_misplaced_key(key->keys, path, actual) : NULL;
        if (nested_path)
            return nested_path;
    }
    return NULL;
}

static int check_unknown(const SettingsFile *file, const Key *parent, const cJSON *node,
                         Diagnostics *diagnostics)
{
    SourceLocation source = settings_locate_key(file, node);
    const char *actual = node->string;
    const Key *similar = parent->keys;
    while (similar->name && !is_similar_to_key(actual, similar))
        similar++;
    if (similar->name && (similar->flags & PROTECTS || parent->flags & STRICT))
        return source_error(diagnostics, source, "unknown key \"%s\"; did you mean \"%s\"?", actual,
                            similar->name);

    AUTO(free) char *expected_path = similar->name ? NULL : find_misplaced_key(TOP_KEY.keys, "", actual);
    if (expected_path)
        return source_error(diagnostics, source,
                            "\"%s\" has no effect here; it belongs at %s, as nested keys", actual,
                            expected_path);
    if (parent->flags & STRICT)
        return source_error(diagnostics, source, "unknown key \"%s\" in %s", actual, parent->name);
    if (similar->name || !(parent->flags & SHARED))
        source_warn(diagnostics, source, "ignored unknown key \"%s\"", actual);
    if (similar->name) {
        AUTO(free) char *remedy = xasprintf("did you mean \"%s\"?", similar->name);
        diagnostics_add_remedy(diagnostics, "; ", remedy);
    }
    return 0;
}

static bool has_type(const cJSON *node, KeyType type)
{
    switch (type) {
    case TYPE_BOOL:
        return cJSON_IsBool(node);
    case TYPE_PORT:
        return cJSON_IsNumber(node) && node->valuedouble >= 1 && node->valuedouble <= UINT16_MAX &&
               node->valuedouble <= (uint16_t)node->valuedouble;
    case TYPE_STRING:
        return cJSON_IsString(node);
    case TYPE_OBJECT:
        return cJSON_IsObject(node);
    case TYPE_STRINGS:
    case TYPE_OBJECTS:
        return cJSON_IsArray(node);
    default:
        return true;
    }
}

static int check_value(const SettingsFile *file, const Key *key, KeyType type, const cJSON *node,
                       Diagnostics *diagnostics);

static int check_object(const SettingsFile *file, const Key *parent, const cJSON *object,
                        Diagnostics *diagnostics)
{
    JSON_EACH(node, object) {
        const Key *key = parent->keys;
        while (key->name && !streq(key->name, node->string))
            key++;
        if (!key->name)
            TRY(check_unknown(file, parent, node, diagnostics));
        else if (!cJSON_IsNull(node))
            TRY(check_value(file, key, key->type, node, diagnostics));
    }
    for (const Key *key = parent->keys; key->name; key++)
        if (key->flags & REQUIRED && !json_get(object, key->name))
            return source_error(diagnostics, settings_locate(file, object), "each entry of %s needs \"%s\"",
                                parent->name, key->name);
    return 0;
}

static int check_value(const SettingsFile *file, const Key *key, KeyType type, const cJSON *node,
                       Diagnostics *diagnostics)
{
    static const char *const TYPE_NAMES[] = {
        [TYPE_BOOL] = "true or false",        [TYPE_PORT] = "a number from 1 to 65535",
        [TYPE_STRING] = "a string",           [TYPE_OBJECT] = "an object",
        [TYPE_STRINGS] = "a list of strings", [TYPE_OBJECTS] = "a list of objects",
    };
    SourceLocation source = settings_locate(file, node);
    if (!has_type(node, type))
        return source_error(diagnostics, source, "%s must be %s", key->name, TYPE_NAMES[key->type]);
    if (type == TYPE_OBJECT)
        return check_object(file, key, node, diagnostics);
    if (type == TYPE_STRING && key->choices) {
        AUTO(free) char *quoted = xasprintf("\"%s\"", node->valuestring);
        if (!isalpha((unsigned char)quoted[1]) || strchr(node->valuestring, '"') ||
            !strstr(key->choices, quoted))
            return source_error(diagnostics, source, "%s must be %s", key->name, key->choices);
    }
    if (type == TYPE_STRINGS || type == TYPE_OBJECTS) {
        JSON_EACH(item, node)
            TRY(check_value(file, key, type == TYPE_STRINGS ? TYPE_STRING : TYPE_OBJECT, item, diagnostics));
    }
    return 0;
}

int schema_check(const SettingsFile *file, Diagnostics *diagnostics)
{
    const cJSON *root = file->document.root;
    if (!root)
        return 0;
    return check_value(file, &TOP_KEY, TYPE_OBJECT, root, diagnostics);
}

static void list_unused(const SettingsFile *file, const Key *parent, const cJSON *object, Strings *into)
{
    for (const Key *key = parent->keys; key->name; key++) {
        const cJSON *value = json_get(object, key->name);
        if (value && key->type == TYPE_OBJECT)
            list_unused(file, key, value, into);
        if (!value || (key->type != TYPE_UNUSED && !(key->flags & KEY_IGNORED)))
            continue;
        char *message = xasprintf("%s is for Claude Code alone%s", key->name,
                                  key->type == TYPE_UNUSED ? "" : "; credguard acts as if it were true");
        strings_append_owned(into, source_prefix_message(settings_locate_key(file, value), message));
    }
}

void schema_list_unused(const SettingsFile *file, Strings *into)
{
    list_unused(file, &TOP_KEY, file->document.root, into);
}
