/* JSON as JavaScript reads it, with positions. cJSON builds the tree; this adds the checks that it
 * leaves out (duplicate keys, NULs, encodings, trailing text) and records each value's position. */
#pragma once

#include <cjson/cJSON.h>

#include "base/bytes.h"
#include "base/diagnostics.h"

typedef struct {
    unsigned line, column;
} JsonPosition;

typedef struct {
    JsonPosition key, value;
} JsonLocation;

typedef struct {
    cJSON *root; /* NULL for an empty document */
    VEC(JsonLocation) locations;
} JsonDocument;

/* `text` must be followed by a NUL. Errors read "NAME:LINE:COLUMN: cause", and quote no value. */
int json_parse(const char *name, Bytes text, Diagnostics *diagnostics, JsonDocument *ret);
JsonLocation json_get_location(const JsonDocument *document, const cJSON *node);
/* Turns each number into a raw node with its literal from `text`, so that printing does not round it. */
void json_keep_numbers(const JsonDocument *document, Bytes text);
/* Sets or replaces a member, and takes ownership of `value`. A NULL `value` counts as out of memory. */
void json_set(cJSON *object, const char *key, cJSON *value);
/* Zeroes every string before freeing it, since a document can hold secrets. */
void json_clear(JsonDocument *document);
#define json_clear_auto json_clear

/* Returns the node at a case-sensitive `path` such as "a.b.c", or NULL if it is absent or null. */
const cJSON *json_get(const cJSON *object, const char *path);

/* Returns the string at `path`, or NULL if it is absent or has another type. */
static inline const char *json_text(const cJSON *object, const char *path)
{
    return cJSON_GetStringValue(json_get(object, path));
}

/* Iterates over the items or members of `parent`, which can be NULL, and declares `node`. */
#define JSON_EACH(node, parent) \
    for (const cJSON *(node) = json_get_first(parent); (node); (node) = (node)->next)

static inline const cJSON *json_get_first(const cJSON *parent)
{
    return parent ? parent->child : nullptr;
}

/* Returns the node at `path`. Creates it if it is absent: an array if `list`, and else an object. */
cJSON *json_ensure(cJSON *object, const char *path, bool list);
/* Appends an empty object to the array at `path`, which is created if it is absent, and returns it. */
cJSON *json_append_object(cJSON *object, const char *path);
/* Returns the text of `node`, indented by two spaces and with a final newline. The caller frees it. */
char *json_format(const cJSON *node);

/* Adds text_printable(`text`) to an object, or to an array if `key` is NULL. Ignores a NULL `text`. */
void json_add_text(cJSON *parent, const char *key, const char *text);

DEFINE_AUTO(cJSON *, cJSON_Delete)
