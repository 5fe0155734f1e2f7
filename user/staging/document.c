#include "staging/document.h"

#include "base/text.h"
#include "staging/git_syntax.h"

static void clear_statement(Statement *statement)
{
    free(statement->section);
    free(statement->key);
    free_wiped(statement->value);
}

void document_clear(Document *document)
{
    VEC_EACH(statement, &document->statements)
        clear_statement(statement);
    VEC_EACH(summary, &document->keys) {
        free(summary->key);
        buffer_clear(&summary->values);
        buffer_clear(&summary->text);
    }
    free(document->statements.items);
    free(document->keys.items);
    map_clear(&document->key_indexes);
    *document = (Document){};
}

typedef struct {
    Document *document;
    Bytes rest;
} DotenvReader;

static void add_dotenv_text(DotenvReader *reader, size_t length)
{
    if (length > 0)
        VEC_PUSH(&reader->document->statements,
                 (Statement){.raw = bytes_truncate(reader->rest, length), .section = xstrdup("")});
    reader->rest = bytes_skip(reader->rest, length);
}

/* The statement is the lines on which the value lies. */
static void add_dotenv_entry(void *context, const ConfigField *field)
{
    DotenvReader *reader = context;
    if (field->kind != FIELD_VALUE)
        return;
    const char *line_end = memrchr(reader->rest.data, '\n', (size_t)(field->raw.data - reader->rest.data));
    add_dotenv_text(reader, line_end ? (size_t)(line_end + 1 - reader->rest.data) : 0);
    const char *start = reader->rest.data;
    reader->rest = bytes_skip(reader->rest, (size_t)(field->raw.data - start) + field->raw.len);
    bytes_split_next(&reader->rest, '\n');
    VEC_PUSH(&reader->document->statements, (Statement){
                                                .kind = STATEMENT_ENTRY,
                                                .raw = {start, (size_t)(reader->rest.data - start)},
                                                .section = xstrdup(""),
                                                .key = bytes_copy(field->key),
                                                .value = bytes_copy(field->value),
                                            });
}

static int parse_dotenv_statements(Bytes text, Document *into)
{
    constexpr size_t STATEMENT_LIMIT = 30000;
    AUTO(diagnostics_clear) Diagnostics diagnostics = {};
    DotenvReader reader = {.document = into, .rest = text};
    add_dotenv_text(&reader, text.len - without_byte_order_mark(text).len);
    TRY(format_parse(FORMAT_DOTENV, "", text, (FieldVisitor){.visit = add_dotenv_entry, .context = &reader},
                     &diagnostics));
    add_dotenv_text(&reader, reader.rest.len);
    return into->statements.len > STATEMENT_LIMIT ? -EFBIG : 0;
}

static void summarize_entry(Document *document, const Statement *entry)
{
    size_t *number = map_get_or_insert(&document->key_indexes, 0, bytes_from_string(entry->key));
    if (*number == 0) {
        VEC_PUSH(&document->keys,
                 (KeySummary){.key = xstrdup(entry->key), .values.sensitive = true, .text.sensitive = true});
        *number = document->keys.len;
    }
    KeySummary *summary = &document->keys.items[*number - 1];
    if (entry->value) {
        buffer_add_byte(&summary->values, '=');
        buffer_add_text(&summary->values, entry->value);
    }
    buffer_add_byte(&summary->values, '\0');
    buffer_add(&summary->text,
               bytes_truncate(entry->raw, entry->raw.len - bytes_has_suffix_nocase(entry->raw, "\n")));
    buffer_add_byte(&summary->text, '\0');
}

int document_parse(FileFormat format, Bytes text, Document *ret)
{
    if (text.len > DOCUMENT_SIZE_LIMIT)
        return -EFBIG;
    if (memchr(text.data, '\0', text.len))
        return -EBADMSG;
    TRY(format == FORMAT_DOTENV ? parse_dotenv_statements(text, ret) : git_syntax_parse(text, ret));
    VEC_EACH(statement, &ret->statements)
        if (statement->kind == STATEMENT_ENTRY)
            summarize_entry(ret, statement);
    return 0;
}

static const KeySummary *find_summary(const Document *document, const char *key)
{
    static const KeySummary ABSENT = {};
    size_t number = map_get(&document->key_indexes, 0, bytes_from_string(key));
    return number > 0 ? &document->keys.items[number - 1] : &ABSENT;
}

Bytes document_get_values(const Document *document, const char *key)
{
    return buffer_bytes(&find_summary(document, key)->values);
}

Bytes document_get_text(const Document *document, const char *key)
{
    return buffer_bytes(&find_summary(document, key)->text);
}

void document_list_changes(const Document *before, const Document *after,
                           Bytes (*get)(const Document *, const char *), Strings *into)
{
    VEC_EACH(summary, &after->keys)
        if (!bytes_equal(get(before, summary->key), get(after, summary->key)))
            strings_append_owned(into, xstrdup(summary->key));
    VEC_EACH(summary, &before->keys)
        if (get(after, summary->key).len == 0)
            strings_append_owned(into, xstrdup(summary->key));
}

static void insert_statement(Document *document, size_t index, Statement statement)
{
    statement.section = xstrdup(statement.section);
    if (statement.key)
        statement.key = xstrdup(statement.key);
    if (statement.value)
        statement.value = xstrdup(statement.value);
    VEC_PUSH(&document->statements, statement);
    Statement *items = document->statements.items;
    memmove(items + index + 1, items + index, (document->statements.len - 1 - index) * sizeof(*items));
    items[index] = statement;
}

static void remove_statement(Document *document, size_t index)
{
    Statement *items = document->statements.items;
    clear_statement(&items[index]);
    memmove(items + index, items + index + 1, (--document->statements.len - index) * sizeof(*items));
}

/* Returns the index of the first entry of `key` from `start` on, or the statement count. */
static size_t find_entry(const Document *document, const char *key, size_t start)
{
    for (; start < document->statements.len; start++) {
        const char *candidate = document->statements.items[start].key;
        if (candidate && streq(candidate, key))
            break;
    }
    return start;
}

/* Returns the index at which a new `entry` belongs, and adds its section's header if that is absent. */
static size_t prepare_insertion(Document *document, const Statement *entry)
{
    for (size_t index = document->statements.len; index > 0; index--) {
        const Statement *previous = &document->statements.items[index - 1];
        if (streq(previous->section, entry->section) &&
            (previous->kind != STATEMENT_TEXT || !*entry->section))
            return index;
    }
    if (!*entry->section)
        return 0;
    insert_statement(document, document->statements.len,
                     (Statement){.kind = STATEMENT_HEADER,
                                 .raw = entry->header,
                                 .section = entry->section,
                                 .is_plain = entry->is_plain});
    return document->statements.len;
}

/* Returns the index of the statement that followed the entry. */
static size_t remove_entry(Document *document, size_t index)
{
    remove_statement(document, index);
    const Statement *items = document->statements.items;
    if (index > 0 && items[index - 1].kind == STATEMENT_HEADER &&
        (index == document->statements.len || items[index].kind == STATEMENT_HEADER))
        remove_statement(document, --index);
    return index;
}

void document_copy_key(Document *target, const Document *source, const char *key)
{
    size_t next_index = 0;
    VEC_EACH(entry, &source->statements) {
        if (!entry->key || !streq(entry->key, key))
            continue;
        size_t index = find_entry(target, key, next_index);
        if (index < target->statements.len)
            remove_statement(target, index);
        else
            index = next_index > 0 ? next_index : prepare_insertion(target, entry);
        insert_statement(target, index, *entry);
        next_index = index + 1;
    }
    while ((next_index = find_entry(target, key, next_index)) < target->statements.len)
        next_index = remove_entry(target, next_index);
}

void document_write(const Document *document, Buffer *out)
{
    const Statement *previous = nullptr;
    VEC_EACH(statement, &document->statements) {
        /* Statements that were adjacent in their text stay so, even within one line. */
        if (previous && previous->raw.data + previous->raw.len != statement->raw.data &&
            !bytes_has_suffix_nocase(previous->raw, "\n") && without_byte_order_mark(previous->raw).len > 0)
            buffer_add_byte(out, '\n');
        buffer_add(out, statement->raw);
        previous = statement;
    }
}
