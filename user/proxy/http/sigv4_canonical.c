#include "proxy/http/sigv4_canonical.h"

#include <ctype.h>

#include "base/encoding.h"

static void escape_once(Bytes text, Buffer *out)
{
    AUTO(buffer_clear) Buffer plain = {.sensitive = true};
    percent_decode(text, &plain);
    encode(ENCODING_PERCENT, buffer_bytes(&plain), out);
}

static void add_normalized(Bytes path, Buffer *out)
{
    size_t start = out->len;
    for (Bytes rest = path; rest.len > 0;) {
        Bytes name = bytes_split_next(&rest, '/');
        if (bytes_equal_nocase(name, "..")) {
            const char *slash = out->len > start ? memrchr(out->data + start, '/', out->len - start) : NULL;
            buffer_truncate(out, slash ? (size_t)(slash - out->data) : start);
        } else if (name.len > 0 && !bytes_equal_nocase(name, ".")) {
            buffer_add_byte(out, '/');
            encode(ENCODING_PERCENT, name, out);
        }
    }
    if (out->len == start || bytes_has_suffix_nocase(path, "/"))
        buffer_add_byte(out, '/');
}

void canonical_path(const HttpHeaders *head, PathStyle style, Buffer *out)
{
    Bytes target = head_text(head, head->target), path = bytes_split_next(&target, '?');
    if (style == PATH_NORMALIZED)
        add_normalized(path, out);
    if (style == PATH_AS_SENT)
        buffer_add(out, path);
    for (Bytes rest = path; style == PATH_ESCAPED_ONCE && rest.len > 0;) {
        Bytes name = bytes_split_next(&rest, '/');
        escape_once(name, out);
        buffer_add(out, (Bytes){"/", rest.data != name.data + name.len});
    }
}

typedef struct {
    Buffer text;
    size_t name_length;
} Parameter;

static int compare_parameters(const void *left, const void *right)
{
    const Parameter *a = left, *b = right;
    int order = memcmp(a->text.data, b->text.data, size_min(a->name_length, b->name_length));
    if (order != 0 || a->name_length == b->name_length)
        return strcmp(a->text.data, b->text.data);
    return a->name_length < b->name_length ? -1 : 1;
}

static void add_query(Bytes query, Buffer *out)
{
    AUTO(buffer_clear) Buffer spaced = {.sensitive = true};
    AUTO(vec_free) VEC(Parameter) parameters = {};
    for (size_t i = 0; i < query.len; i++)
        buffer_add_byte(&spaced, (char)(query.data[i] == '+' ? ' ' : query.data[i]));
    for (Bytes rest = buffer_bytes(&spaced); rest.len > 0;) {
        Bytes value = bytes_split_next(&rest, '&');
        if (value.len == 0)
            continue;
        Parameter *parameter = VEC_PUSH(&parameters, (Parameter){.text.sensitive = true});
        escape_once(bytes_split_next(&value, '='), &parameter->text);
        parameter->name_length = parameter->text.len;
        buffer_add_byte(&parameter->text, '=');
        escape_once(value, &parameter->text);
    }
    if (parameters.len > 0)
        qsort(parameters.items, parameters.len, sizeof(Parameter), compare_parameters);
    VEC_EACH(parameter, &parameters) {
        buffer_add_text(out, parameter == parameters.items ? "" : "&");
        buffer_add(out, buffer_bytes(&parameter->text));
        buffer_clear(&parameter->text);
    }
}

static void add_field(const HttpHeaders *head, const char *name, Buffer *out)
{
    const char *separator = ":";
    buffer_add_text(out, name);
    VEC_EACH(field, &head->fields) {
        if (!bytes_equal_nocase(head_text(head, field->name), name))
            continue;
        buffer_add_text(out, EXCHANGE(separator, ","));
        Bytes value = bytes_trim(head_text(head, field->value));
        for (size_t i = 0; i < value.len; i++) {
            bool blank = isspace((unsigned char)value.data[i]);
            if (!blank || !isspace((unsigned char)value.data[i + 1]))
                buffer_add_byte(out, (char)(blank ? ' ' : value.data[i]));
        }
    }
    buffer_add_byte(out, '\n');
}

void canonical_names(const HttpHeaders *head, Bytes names, Buffer *out)
{
    for (const char *separator = ""; names.len > 0;) {
        AUTO(free) char *name = bytes_copy(bytes_split_next(&names, ';'));
        if (head_find(head, name))
            buffer_format(out, "%s%s", EXCHANGE(separator, ";"), name);
    }
}

void canonical_request(const HttpHeaders *head, PathStyle style, Bytes names, Bytes payload_hash, Buffer *out)
{
    Bytes query = head_text(head, head->target);
    bytes_split_next(&query, '?');
    buffer_add(out, head_text(head, head->method));
    buffer_add_byte(out, '\n');
    canonical_path(head, style, out);
    buffer_add_byte(out, '\n');
    add_query(query, out);
    buffer_add_byte(out, '\n');
    for (Bytes rest = names; rest.len > 0;) {
        AUTO(free) char *name = bytes_copy(bytes_split_next(&rest, ';'));
        add_field(head, name, out);
    }
    buffer_add_byte(out, '\n');
    buffer_add(out, names);
    buffer_add_byte(out, '\n');
    buffer_add(out, payload_hash);
}
