#include "proxy/http/operation.h"

#include <ctype.h>

#include "base/encoding.h"
#include "base/text.h"

/* Collects the decoded values of the fields that can name an operation. */
typedef struct {
    const char *name_endings[3]; /* unused ones are NULL */
    Buffer text;                 /* one value on each line, without NULs */
} Collector;

static void collector_clear_auto(Collector *collector)
{
    buffer_clear(&collector->text);
}

void fold_field_name(Bytes name, Buffer *out)
{
    size_t length = out->len;
    size_t start = length;
    percent_decode(name, out);
    for (size_t i = start; i < out->len; i++)
        if (isalnum((unsigned char)out->data[i]))
            out->data[length++] = out->data[i];
    buffer_truncate(out, length);
}

static bool is_operation_field(const Collector *collector, Bytes name)
{
    AUTO(buffer_clear) Buffer folded = {};
    fold_field_name(name, &folded);
    ARRAY_EACH(ending, collector->name_endings)
        if (*ending && bytes_has_suffix_nocase(buffer_bytes(&folded), *ending))
            return true;
    return false;
}

/* Drops NULs, which turns UTF-16 into ASCII, and then decodes JSON's escapes of ASCII letters. */
static void add_unescaped(Bytes value, Buffer *out)
{
    size_t start = out->len;
    size_t length = start;
    while (value.len > 0)
        buffer_add(out, bytes_split_next(&value, '\0'));
    for (size_t i = start; i < out->len; i++) {
        const char *next = out->data + i;
        if (skip_prefix(next, "\\u00") && isxdigit((unsigned char)next[4]) &&
            isxdigit((unsigned char)next[5])) {
            char character = (char)strtoul((char[]){next[4], next[5], '\0'}, nullptr, 16);
            out->data[length++] = character ? character : ' ';
            i += strlen("u00XX");
        } else if (*next != '\\') {
            out->data[length++] = *next;
        }
    }
    buffer_truncate(out, length);
    buffer_add_byte(out, '\n');
}

static void collect_value(Collector *collector, Bytes value)
{
    add_unescaped(value, &collector->text);
    if (!bytes_contain(value, bytes_from_string("%")))
        return;
    AUTO(buffer_clear) Buffer decoded = {};
    percent_decode(value, &decoded);
    add_unescaped(buffer_bytes(&decoded), &collector->text);
}

static void collect_form(Collector *collector, Bytes form)
{
    while (form.len > 0) {
        /* Some servers also separate fields with ";", and others keep it in the value. */
        Bytes pair = bytes_split_next(&form, '&');
        for (Bytes rest = pair; rest.len > 0;) {
            Bytes field = bytes_split_next(&rest, ';');
            Bytes name = bytes_split_next(&field, '=');
            if (is_operation_field(collector, name)) {
                collect_value(collector, bytes_skip(pair, (size_t)(name.data - pair.data) + name.len));
                break;
            }
        }
    }
}

static void collect_json(Collector *collector, const cJSON *node, bool is_selected)
{
    if (is_selected && cJSON_IsString(node))
        collect_value(collector, bytes_from_string(node->valuestring));
    const cJSON *child;
    cJSON_ArrayForEach(child, node)
        collect_json(collector, child,
                     child->string ? is_operation_field(collector, bytes_from_string(child->string))
                                   : is_selected);
}

/* Empty unless the request has exactly one Content-Type. */
static Bytes get_sole_media_type(const HttpHeaders *head)
{
    size_t count = 0;
    VEC_EACH(field, &head->fields)
        count += bytes_equal_nocase(head_text(head, field->name), "Content-Type");
    Bytes value = count == 1 ? head_value(head, "Content-Type") : bytes_from_string("");
    return bytes_trim(bytes_split_next(&value, ';'));
}

static void collect_request(Collector *collector, const HttpHeaders *head, Bytes body)
{
    Bytes query = head_text(head, head->target);
    collect_value(collector, bytes_split_next(&query, '?'));
    collect_form(collector, query);

    Bytes type = get_sole_media_type(head);
    bool is_form = bytes_equal_nocase(type, "application/x-www-form-urlencoded");
    bool is_json = bytes_equal_nocase(type, "application/json") ||
                   bytes_has_prefix_nocase(type, "application/x-amz-json-");
    AUTO(diagnostics_clear) Diagnostics ignored = {};
    AUTO(json_clear) JsonDocument document = {};
    /* curl -d calls everything a form, and servers read JSON all the same. */
    if ((is_form || is_json) && json_parse("body", body, &ignored, &document) >= 0) {
        collect_json(collector, document.root, /* is_selected= */ false);
        collect_form(collector, body);
    } else if (is_form && !bytes_contain(body, bytes_from_string("\""))) {
        collect_form(collector, body);
    } else {
        collect_value(collector, body);
    }
}

static const char *find_name(const Collector *collector, const cJSON *names)
{
    const cJSON *name;
    cJSON_ArrayForEach(name, names)
        if (strcasestr(buffer_bytes(&collector->text).data, name->valuestring))
            return name->valuestring;
    return nullptr;
}

const char *find_aws_action(const HttpHeaders *head, Bytes body, const cJSON *names)
{
    AUTO(collector_clear) Collector collector = {.name_endings = {"Action", "Operation", "AmzTarget"}};
    collect_request(&collector, head, body);
    VEC_EACH(field, &head->fields)
        if (bytes_has_suffix_nocase(head_text(head, field->name), "Target"))
            collect_value(&collector, head_text(head, field->value));
    return find_name(&collector, names);
}

const char *find_graphql_mutation(const HttpHeaders *head, Bytes body, const cJSON *names)
{
    AUTO(collector_clear) Collector collector = {.name_endings = {"query", "operations"}};
    collect_request(&collector, head, body);
    return strstr(buffer_bytes(&collector.text).data, "mutation") ? find_name(&collector, names) : nullptr;
}

static bool has_searchable_charset(Bytes content_type)
{
    while (content_type.len > 0) {
        Bytes value = bytes_split_next(&content_type, ';');
        if (!bytes_equal_nocase(bytes_trim(bytes_split_next(&value, '=')), "charset"))
            continue;
        value = text_unquoted(value);
        if (!bytes_equal_nocase(value, "utf-8") && !bytes_equal_nocase(value, "utf8") &&
            !bytes_equal_nocase(value, "us-ascii") && !bytes_equal_nocase(value, "iso-8859-1"))
            return false;
    }
    return true;
}

bool is_body_searchable(const HttpHeaders *head)
{
    VEC_EACH(field, &head->fields) {
        Bytes name = head_text(head, field->name), value = head_text(head, field->value);
        if (bytes_equal_nocase(name, "Content-Encoding") && !bytes_equal_nocase(value, "identity"))
            return false;
        if (bytes_equal_nocase(name, "Content-Type") && !has_searchable_charset(value))
            return false;
    }
    return true;
}
