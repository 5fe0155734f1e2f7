#include "proxy/http/message.h"

#include <inttypes.h>

const char FAILED_REFUSED_STREAM[] = "it would not take the request";
const char FAILED_HTTP1_REQUIRED[] = "it requires HTTP/1.1 for this request";
const char FAILED_STALE[] = CONNECTION_LOST CLOSED_EARLY;

Span head_store(HttpHeaders *head, Bytes text)
{
    Span span = {(uint32_t)head->storage.len, (uint32_t)text.len};
    buffer_add(&head->storage, text);
    return span;
}

Field *head_find(const HttpHeaders *head, const char *name)
{
    size_t length = strlen(name);
    VEC_EACH(field, &head->fields)
        if (field->name.len == length && bytes_equal_nocase(head_text(head, field->name), name))
            return field;
    return NULL;
}

Bytes head_value(const HttpHeaders *head, const char *name)
{
    const Field *field = head_find(head, name);
    return field ? head_text(head, field->value) : bytes_from_string("");
}

void head_add(HttpHeaders *head, Bytes name, Bytes value)
{
    Span stored = head_store(head, name);
    VEC_PUSH(&head->fields, (Field){.name = stored, .value = head_store(head, value)});
}

void head_remove(HttpHeaders *head, const char *name)
{
    size_t kept = 0;
    VEC_EACH(field, &head->fields)
        if (!bytes_equal_nocase(head_text(head, field->name), name))
            head->fields.items[kept++] = *field;
    head->fields.len = kept;
}

void head_set(HttpHeaders *head, const char *name, const char *value)
{
    head_remove(head, name);
    head_add(head, bytes_from_string(name), bytes_from_string(value));
}

void head_set_length(HttpHeaders *head, uint64_t length)
{
    AUTO(free) char *text = xasprintf("%" PRIu64, length);
    head_set(head, "Content-Length", text);
    head->body = BODY_SIZED;
    head->length = length;
}

void head_set_streamed(HttpHeaders *head)
{
    head_remove(head, "Content-Length");
    head->body = BODY_STREAMED;
}

bool head_method_is(const HttpHeaders *head, const char *method)
{
    return bytes_equal(head_text(head, head->method), bytes_from_string(method));
}

Bytes head_status_text(const HttpHeaders *head, char digits[STATUS_DIGITS])
{
    for (unsigned left = STATUS_DIGITS, rest = head->status; left > 0; rest /= 10)
        digits[--left] = (char)('0' + rest % 10);
    return (Bytes){digits, STATUS_DIGITS};
}

void head_copy(const HttpHeaders *head, HttpHeaders *into)
{
    head_clear(into);
    *into = *head;
    into->storage = (Buffer){.sensitive = true};
    into->fields = (typeof(into->fields)){};
    buffer_add(&into->storage, buffer_bytes(&head->storage));
    VEC_EACH(field, &head->fields)
        VEC_PUSH(&into->fields, *field);
}

void head_reset(HttpHeaders *head)
{
    buffer_truncate(&head->storage, 0);
    *head = (HttpHeaders){.storage = head->storage, .fields = head->fields};
    head->storage.sensitive = true;
    head->fields.len = 0;
}

void head_clear(HttpHeaders *head)
{
    buffer_clear(&head->storage);
    free(head->fields.items);
    *head = (HttpHeaders){};
}

void message_release(MessageSink *request)
{
    const MessageSink taken = EXCHANGE(*request, (MessageSink){});
    if (taken.ops)
        taken.ops->release(taken.self);
}
