#include "base/json.h"

#include "base/map.h"
#include "base/text.h"

#define JSON_MAX_DEPTH 64
#define JSON_MAX_VALUES 1000000

/* Moves through the text in step with the tree that cJSON made from it. */
typedef struct {
    const char *name;
    Bytes rest;
    JsonPosition position;
    Diagnostics *diagnostics;
} Cursor;

static int report_error(const Cursor *cursor, const char *cause)
{
    diagnostics_set_error(cursor->diagnostics, -EINVAL, "%s:%u:%u: %s", cursor->name, cursor->position.line,
                          cursor->position.column, cause);
    return -EINVAL;
}

static void advance(Cursor *cursor, size_t count)
{
    for (; count > 0 && cursor->rest.len > 0; count--) {
        uint8_t byte = (uint8_t)cursor->rest.data[0];
        cursor->rest = bytes_skip(cursor->rest, 1);
        if (byte == '\n')
            cursor->position = (JsonPosition){.line = cursor->position.line + 1, .column = 1};
        else if ((byte & 0xc0) != 0x80)
            cursor->position.column++;
    }
}

static void skip_any(Cursor *cursor, const char *characters)
{
    advance(cursor, strspn(cursor->rest.data, characters));
}

static int skip_string(Cursor *cursor)
{
    Cursor start = *cursor;
    advance(cursor, 1);
    while (cursor->rest.len > 0 && cursor->rest.data[0] != '"') {
        const char *text = cursor->rest.data;
        size_t length = utf8_length(cursor->rest);
        if (text[0] == '\0' || skip_prefix(text, "\\u0000"))
            return report_error(cursor, "a string holds a NUL");
        if (text[0] == '\n' || text[0] == '\r')
            return report_error(&start, "this string is not closed on its line");
        if ((uint8_t)text[0] < 0x20)
            return report_error(cursor, "a string holds a control character; write it as an escape");
        if (length == 0)
            return report_error(cursor, "this is not UTF-8; save the file as UTF-8");
        if (text[0] == '\\' && !strchr("\"\\/bfnrtu", text[1]))
            return report_error(cursor, "unknown escape; write a backslash as \\\\, and paths with /");
        if (skip_prefix(text, "\\u") && strspn(text + 2, "0123456789abcdefABCDEF") < 4)
            return report_error(cursor, "\\u needs four hexadecimal digits");
        advance(cursor, text[0] == '\\' ? 2 : length);
    }
    if (cursor->rest.len == 0)
        return report_error(&start, "this string is not closed");
    advance(cursor, 1);
    return 0;
}

#define SPACE " \t\r\n"
#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-."

/* Names the mistakes that people make in hand-written JSON, which cJSON passes or cannot explain. */
static int check_tokens(Cursor cursor)
{
    int depth = 0, values = 0;
    for (skip_any(&cursor, SPACE); cursor.rest.len > 0; skip_any(&cursor, SPACE)) {
        const char *text = cursor.rest.data;
        if (text[0] == '"') {
            TRY(skip_string(&cursor));
            continue;
        }
        if (skip_prefix(text, "//") || skip_prefix(text, "/*") || text[0] == '#')
            return report_error(&cursor, "comments are not allowed in this format");
        if (text[0] == '\'' || skip_prefix(text, "\u201c") || skip_prefix(text, "\u201d"))
            return report_error(&cursor, "strings need straight double quotes");
        if (text[0] == '\0' || !strchr(WORD "{}[]:,", text[0]))
            return report_error(&cursor, "unexpected character outside a string");
        if (text[0] == ',' && strspn(text + 1 + strspn(text + 1, SPACE), "]}") > 0)
            return report_error(&cursor, "trailing commas are not allowed in this format");
        depth += (strchr("{[", text[0]) != NULL) - (strchr("}]", text[0]) != NULL);
        if (depth > JSON_MAX_DEPTH)
            return report_error(&cursor, "nested more than 64 deep");
        if (strchr(",[{", text[0]) && ++values > JSON_MAX_VALUES)
            return report_error(&cursor, "more than 1,000,000 values");
        advance(&cursor, 1);
    }
    return 0;
}

static int report_syntax_error(Cursor cursor, const char *error_position)
{
    advance(&cursor, (size_t)(error_position - cursor.rest.data));
    skip_any(&cursor, SPACE);
    if (cursor.rest.len == 0)
        return report_error(&cursor, "the file ends too early; a } or ] is missing");
    return report_error(&cursor, "not valid JSON here; look for a missing or extra comma, quote or bracket");
}

static int record_locations(Cursor *cursor, JsonDocument *document, cJSON *node)
{
    JsonLocation location;
    skip_any(cursor, SPACE ",]}");
    location.key = cursor->position;
    if (node->string) {
        TRY(skip_string(cursor));
        skip_any(cursor, SPACE ":");
    }
    location.value = cursor->position;
    /* valueint only repeats valuedouble, so it is free to hold the index of the node's location. */
    node->valueint = (int)document->locations.len;
    VEC_PUSH(&document->locations, location);

    if (cJSON_IsString(node))
        return skip_string(cursor);
    advance(cursor, size_max(1, strspn(cursor->rest.data, WORD)));

    AUTO(map_clear) Map keys = {};
    cJSON *child;
    cJSON_ArrayForEach(child, node) {
        skip_any(cursor, SPACE ",]}");
        if (child->string && !map_add(&keys, 0, bytes_from_string(child->string))) {
            AUTO(free) char *cause = xasprintf("duplicate key \"%s\"; join the two", child->string);
            return report_error(cursor, cause);
        }
        TRY(record_locations(cursor, document, child));
    }
    return 0;
}

int json_parse(const char *name, Bytes text, Diagnostics *diagnostics, JsonDocument *ret)
{
    Cursor cursor = {.name = name, .position = {.line = 1, .column = 1}, .diagnostics = diagnostics};
    if (skip_prefix(text.data, "\xff\xfe") || skip_prefix(text.data, "\xfe\xff"))
        return report_error(&cursor, "this is UTF-16; save the file as UTF-8");
    cursor.rest = without_byte_order_mark(text);
    TRY(check_tokens(cursor));

    AUTO(json_clear) JsonDocument document = {};
    if (strspn(cursor.rest.data, SPACE) < cursor.rest.len) {
        const char *end = cursor.rest.data;
        document.root = cJSON_ParseWithLengthOpts(cursor.rest.data, cursor.rest.len + 1, &end, true);
        if (!document.root)
            return report_syntax_error(cursor, end);
        TRY(record_locations(&cursor, &document, document.root));
    }
    *ret = EXCHANGE(document, (JsonDocument){});
    return 0;
}

JsonLocation json_get_location(const JsonDocument *document, const cJSON *node)
{
    return document->locations.items[node->valueint];
}

static Bytes next_number(Bytes *rest)
{
    const char *at = rest->data;
    for (bool quoted = false; quoted || !strchr("-0123456789", *at); at++) {
        quoted ^= *at == '"';
        at += *at == '\\';
    }
    Bytes number = {at, strspn(at, "+-.0123456789Ee")};
    *rest = bytes_skip(*rest, (size_t)(at - rest->data) + number.len);
    return number;
}

static void keep_numbers(cJSON *node, Bytes *rest)
{
    for (; node; node = node->next) {
        if (cJSON_IsNumber(node)) {
            node->type = cJSON_Raw;
            node->valuestring = bytes_copy(next_number(rest));
        }
        keep_numbers(node->child, rest);
    }
}

void json_keep_numbers(const JsonDocument *document, Bytes text)
{
    keep_numbers(document->root, &text);
}

static void wipe_strings(cJSON *node)
{
    for (; node; node = node->next) {
        if (node->valuestring)
            explicit_bzero(node->valuestring, strlen(node->valuestring));
        wipe_strings(node->child);
    }
}

void json_set(cJSON *object, const char *key, cJSON *value)
{
    cJSON *old = cJSON_GetObjectItemCaseSensitive(object, key);
    if (old) {
        wipe_strings(old->child);
        cJSON_ReplaceItemInObjectCaseSensitive(object, key, check_alloc(value));
    } else {
        cJSON_AddItemToObject(object, key, check_alloc(value));
    }
}

void json_clear(JsonDocument *document)
{
    wipe_strings(document->root);
    cJSON_Delete(document->root);
    free(document->locations.items);
    *document = (JsonDocument){};
}

const cJSON *json_get(const cJSON *object, const char *path)
{
    for (Bytes rest = bytes_from_string(path); object && rest.len > 0;) {
        AUTO(free) char *key = bytes_copy(bytes_split_next(&rest, '.'));
        object = cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
    }
    return cJSON_IsNull(object) ? NULL : object;
}

void json_add_text(cJSON *parent, const char *key, const char *text)
{
    if (!text)
        return;
    AUTO(free) char *printable = text_printable(text);
    if (key)
        check_alloc(cJSON_AddStringToObject(parent, key, printable));
    else
        cJSON_AddItemToArray(parent, check_alloc(cJSON_CreateString(printable)));
}

cJSON *json_ensure(cJSON *object, const char *path, bool list)
{
    for (Bytes rest = bytes_from_string(path); rest.len > 0;) {
        AUTO(free) char *key = bytes_copy(bytes_split_next(&rest, '.'));
        if (!json_get(object, key))
            json_set(object, key, list && rest.len == 0 ? cJSON_CreateArray() : cJSON_CreateObject());
        object = (cJSON *)json_get(object, key);
    }
    return object;
}

cJSON *json_append_object(cJSON *object, const char *path)
{
    cJSON *item = check_alloc(cJSON_CreateObject());
    cJSON_AddItemToArray(json_ensure(object, path, /* list= */ true), item);
    return item;
}

char *json_format(const cJSON *node)
{
    AUTO(free) char *tabbed = check_alloc(cJSON_Print(node));
    Buffer text = {};
    for (const char *at = tabbed; *at; at++) {
        if (*at == '\t') /* a tab inside a string is escaped */
            buffer_add_text(&text, at[-1] == ':' ? " " : "  ");
        else
            buffer_add_byte(&text, *at);
    }
    buffer_add_byte(&text, '\n');
    return buffer_take(&text);
}
