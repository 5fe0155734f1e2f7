#include "cli/help.h"
#include "policy/settings/keys.h"

static cJSON *create_schema(const Key *key, KeyType type);

static void add_members(cJSON *schema, const Key *parent)
{
    cJSON *members = check_alloc(cJSON_AddObjectToObject(schema, "properties"));
    for (const Key *key = parent->keys; key->name; key++) {
        cJSON *member = create_schema(key, key->type);
        json_add_text(member, "description",
                      key->type == TYPE_UNUSED || key->flags & KEY_IGNORED ? "For Claude Code alone"
                                                                           : key->help);
        json_set(members, key->name, member);
        if (key->flags & REQUIRED)
            json_add_text(json_ensure(schema, "required", /* list= */ true), NULL, key->name);
    }
    if (parent->flags & STRICT)
        json_set(schema, "additionalProperties", cJSON_CreateFalse());
}

/* `type` is the key's own, or that of an item of its list. */
static cJSON *create_schema(const Key *key, KeyType type)
{
    static const char *const NAMES[] = {[TYPE_BOOL] = "boolean",  [TYPE_PORT] = "integer",
                                        [TYPE_STRING] = "string", [TYPE_STRINGS] = "array",
                                        [TYPE_OBJECT] = "object", [TYPE_OBJECTS] = "array"};
    cJSON *schema = check_alloc(cJSON_CreateObject());
    bool optional = type == key->type && !(key->flags & REQUIRED) && key != &TOP_KEY;
    if (type == TYPE_STRING && key->choices) {
        cJSON *choices = check_alloc(cJSON_AddArrayToObject(schema, "enum"));
        for (Bytes rest = bytes_from_string(key->choices); bytes_split_next(&rest, '"'), rest.len > 0;) {
            AUTO(free) char *choice = bytes_copy(bytes_split_next(&rest, '"'));
            json_add_text(choices, NULL, choice);
        }
        if (optional)
            cJSON_AddItemToArray(choices, check_alloc(cJSON_CreateNull()));
    } else if (type != TYPE_UNUSED) {
        json_set(schema, "type",
                 optional ? cJSON_CreateStringArray((const char *[]){NAMES[type], "null"}, 2)
                          : cJSON_CreateString(NAMES[type]));
    }
    if (type == TYPE_PORT) {
        json_set(schema, "minimum", cJSON_CreateNumber(1));
        json_set(schema, "maximum", cJSON_CreateNumber(UINT16_MAX));
    }
    if (type == TYPE_OBJECT)
        add_members(schema, key);
    if (type == TYPE_STRINGS || type == TYPE_OBJECTS)
        json_set(schema, "items", create_schema(key, type == TYPE_STRINGS ? TYPE_STRING : TYPE_OBJECT));
    return schema;
}

static void print_schema(void)
{
    AUTO(cJSON_Delete) cJSON *schema = create_schema(&TOP_KEY, TYPE_OBJECT);
    json_add_text(schema, "title", "Settings, as credguard reads them");
    json_add_text(schema, "$schema", "http://json-schema.org/draft-07/schema#");
    print_report(schema, NULL);
}

int command_generate(Options *options, Diagnostics *diagnostics)
{
    static void (*const PRINTERS[])(void) = {completion_print_bash, completion_print_zsh,
                                             completion_print_fish, help_print_manual, print_schema};
    Bytes names = bytes_from_string(GENERATED);
    ARRAY_EACH(print, PRINTERS) {
        if (options->operands[0] && !options->operands[1] &&
            bytes_equal_nocase(bytes_split_next(&names, ' '), options->operands[0])) {
            (*print)();
            return EXIT_SUCCESS;
        }
    }
    diagnostics_set_error(diagnostics, -EINVAL, "generate takes one of: " GENERATED);
    return EXIT_BAD_INPUT;
}
