#include "staging/git_syntax.h"

#include <ctype.h>

#include "base/text.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"
/* git does not count \v and \f as white space. */
#define BLANKS " \t\r"

typedef struct {
    Bytes rest;
    Buffer section;
    Bytes header;
    bool is_header_plain;
} Scanner;

static Bytes consume_span(Scanner *scanner, const char *characters)
{
    Bytes span = bytes_truncate(scanner->rest, bytes_span(scanner->rest, characters));
    scanner->rest = bytes_skip(scanner->rest, span.len);
    return span;
}

/* Like git, reads both CRLF and the end of the text as "\n". */
static char consume_character(Scanner *scanner)
{
    if (scanner->rest.len == 0)
        return '\n';
    size_t length = bytes_has_prefix_nocase(scanner->rest, "\r\n") ? 2 : 1;
    char character = scanner->rest.data[length - 1];
    scanner->rest = bytes_skip(scanner->rest, length);
    return character;
}

static void add_lower_case(Buffer *buffer, Bytes text)
{
    for (size_t i = 0; i < text.len; i++)
        buffer_add_byte(buffer, (char)tolower((unsigned char)text.data[i]));
}

static bool is_plain_text(Bytes text)
{
    return text_printable_length(text) == text.len && !memchr(text.data, '\\', text.len);
}

static int read_subsection(Scanner *scanner)
{
    if (consume_character(scanner) != '"')
        return -EBADMSG;
    buffer_add_byte(&scanner->section, '.');
    for (char character; (character = consume_character(scanner)) != '"';) {
        if (character == '\\')
            character = consume_character(scanner);
        if (character == '\n')
            return -EBADMSG;
        buffer_add_byte(&scanner->section, character);
    }
    return 0;
}

static int read_header(Scanner *scanner)
{
    const char *start = scanner->rest.data;
    consume_character(scanner);
    Bytes name = consume_span(scanner, NAME_CHARACTERS ".");
    buffer_truncate(&scanner->section, 0);
    add_lower_case(&scanner->section, name);
    size_t blank_count = consume_span(scanner, BLANKS).len;
    if (blank_count > 0)
        TRY(read_subsection(scanner));
    if (scanner->section.len == 0 || consume_character(scanner) != ']')
        return -EBADMSG;
    scanner->header = (Bytes){start, (size_t)(scanner->rest.data - start)};
    scanner->is_header_plain = name.len > 0 && !memchr(name.data, '.', name.len) && blank_count <= 1 &&
                               is_plain_text(scanner->header);
    /* Another statement can follow on the same line. */
    Scanner lookahead = {.rest = scanner->rest};
    if (consume_character(&lookahead) == '\n')
        scanner->rest = lookahead.rest;
    return 0;
}

static int read_escape(Scanner *scanner, Buffer *value)
{
    static const char ESCAPES[] = "tbn\\\"", CHARACTERS[] = "\t\b\n\\\"";
    char character = consume_character(scanner);
    if (character == '\n')
        return 0;
    const char *escape = strchr(ESCAPES, character);
    if (!escape)
        return -EBADMSG;
    buffer_add_byte(value, CHARACTERS[escape - ESCAPES]);
    return 0;
}

static int read_value(Scanner *scanner, Statement *statement)
{
    AUTO(buffer_clear) Buffer value = {.sensitive = true};
    bool is_quoted = false;
    size_t significant_length = 0;
    for (char character; (character = consume_character(scanner)) != '\n';) {
        if (!is_quoted && strchr(BLANKS, character)) {
            if (value.len > 0)
                buffer_add_byte(&value, character);
            continue;
        }
        if (!is_quoted && strchr("#;", character)) {
            bytes_split_next(&scanner->rest, '\n');
            break;
        }
        if (character == '\\')
            TRY(read_escape(scanner, &value));
        else if (character == '"')
            is_quoted = !is_quoted;
        else
            buffer_add_byte(&value, character);
        significant_length = value.len;
    }
    if (is_quoted)
        return -EBADMSG;
    buffer_truncate(&value, significant_length);
    statement->value = buffer_take(&value);
    return 0;
}

static int read_entry(Scanner *scanner, Statement *statement)
{
    if (!isalpha((unsigned char)scanner->rest.data[0]))
        return -EBADMSG;
    AUTO(buffer_clear) Buffer key = {};
    buffer_format(&key, "%s.", buffer_bytes(&scanner->section).data);
    add_lower_case(&key, consume_span(scanner, NAME_CHARACTERS));
    consume_span(scanner, " \t");
    char separator = consume_character(scanner);
    if (separator == '=')
        TRY(read_value(scanner, statement));
    else if (separator != '\n')
        return -EBADMSG;
    statement->key = buffer_take(&key);
    statement->header = scanner->header;
    return 0;
}

/* Whether the value in `line` is written as it is, or inside one pair of quotes, with nothing after it. */
static bool has_plain_value(Bytes line, const char *value)
{
    if (!value || strchr(value, '"'))
        return false;
    bytes_split_next(&line, '=');
    line = bytes_trim(line);
    if (line.len >= 2 && line.data[0] == '"' && line.data[line.len - 1] == '"')
        line = (Bytes){line.data + 1, line.len - 2};
    return bytes_equal(line, bytes_from_string(value));
}

static bool is_plain_statement(const Scanner *scanner, const Statement *statement)
{
    if (!bytes_has_suffix_nocase(statement->raw, "\n"))
        return false;
    Bytes line = bytes_truncate(statement->raw, statement->raw.len - 1);
    line = bytes_skip(line, bytes_span(line, " \t"));
    if (!is_plain_text(line))
        return false;
    if (statement->kind == STATEMENT_TEXT)
        return true;
    return scanner->is_header_plain &&
           (statement->kind == STATEMENT_HEADER || has_plain_value(line, statement->value));
}

int git_syntax_parse(Bytes text, Document *into)
{
    /* Each statement holds a copy of its section. */
    constexpr size_t SECTION_LENGTH_LIMIT = KIB;
    constexpr size_t STATEMENT_LIMIT = 30000;
    Scanner scanner = {.rest = without_byte_order_mark(text)};
    int r = 0;
    for (const char *start = text.data; scanner.rest.len > 0; start = scanner.rest.data) {
        Statement statement = {.kind = STATEMENT_TEXT};
        consume_span(&scanner, BLANKS);
        if (scanner.rest.len == 0 || strchr("\n#;", scanner.rest.data[0])) {
            bytes_split_next(&scanner.rest, '\n');
        } else if (scanner.rest.data[0] == '[') {
            statement.kind = STATEMENT_HEADER;
            r = read_header(&scanner);
        } else {
            statement.kind = STATEMENT_ENTRY;
            r = read_entry(&scanner, &statement);
        }
        if (r >= 0 && (scanner.section.len > SECTION_LENGTH_LIMIT || into->statements.len >= STATEMENT_LIMIT))
            r = -EFBIG;
        statement.raw = (Bytes){start, (size_t)(scanner.rest.data - start)};
        statement.section = bytes_copy(buffer_bytes(&scanner.section));
        statement.is_plain =
            (start == text.data || start[-1] == '\n') && is_plain_statement(&scanner, &statement);
        VEC_PUSH(&into->statements, statement);
        if (r < 0)
            break;
    }
    buffer_clear(&scanner.section);
    return r;
}
