/* Splits a script of sh, bash, zsh, fish or csh into commands and words. The dialects differ too much to call
 * any text malformed, so what cannot be split is reported as text. Expansions stay in a value as they are
 * written. */
#include <ctype.h>

#include "formats/parser.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define WORD_DELIMITERS " \t\r\n;&|()<>"

/* What the words so far make of the next one. */
typedef enum {
    EXPECT_COMMAND,
    EXPECT_ARGUMENT,
    EXPECT_INCLUDE,
    EXPECT_NAME,  /* after set or setenv */
    EXPECT_VALUE, /* after that name */
    EXPECT_LOOP_NAME,
    EXPECT_LOOP_WORD,
} Expectation;

static const struct {
    const char *words; /* with a space on both sides of each */
    Expectation next;
} COMMANDS[] = {
    {" if then else elif do while until { ! and or not builtin command time ", EXPECT_COMMAND},
    {" . source source_env source_env_if_exists ", EXPECT_INCLUDE},
    {" set setenv SETUVAR ", EXPECT_NAME},
    {" for ", EXPECT_LOOP_NAME},
};

typedef struct {
    Parser *parser;
    Expectation expectation;
    Buffer delimiter; /* of a here-document that starts on the next line */
    Bytes command;
    bool is_computed; /* the last word */
} Shell;

/* Copies $(...), ${...} or `...` as it is. */
static void copy_expansion(Parser *parser, Buffer *into)
{
    const char *start = parser->at++;
    if (*start == '`') {
        parser_skip_until(parser, "`");
        parser_accept(parser, "`");
    } else if (parser_is_at(parser, "({")) {
        char opener = *parser->at, closer = opener == '(' ? ')' : '}';
        size_t depth = 0;
        do {
            char byte = *parser->at++;
            parser->at += byte == '\\' && parser->at < parser->end;
            depth += (size_t)(byte == opener) - (size_t)(byte == closer);
        } while (depth > 0 && parser->at < parser->end);
    }
    buffer_add(into, parser_get_range(parser, start));
}

/* Appends the rest of a word. Returns false if a quote is not closed. */
static bool read_word(Shell *shell, Buffer *into)
{
    Parser *parser = shell->parser;
    char quote = '\0';
    shell->is_computed = false;
    while (parser->at < parser->end && (quote || !parser_is_at(parser, WORD_DELIMITERS))) {
        char byte = *parser->at;
        if (!quote && parser_accept(parser, "$'")) {
            while (buffer_add(into, parser_skip_until(parser, "'\\")), parser_accept(parser, "\\"))
                if (parser->at < parser->end)
                    buffer_add_byte(into, *parser->at++);
            quote = '\'';
        } else if (quote ? byte == quote : byte == '\'' || byte == '"') {
            quote = quote ? '\0' : byte;
            parser->at++;
        } else if (quote != '\'' && (byte == '$' || byte == '`')) {
            shell->is_computed = true;
            copy_expansion(parser, into);
        } else if (quote != '\'' && byte == '\\' && parser_peek(parser, 1) &&
                   (!quote || strchr("$`\"\\\n", parser->at[1]))) {
            if (parser->at[1] != '\n')
                buffer_add_byte(into, parser->at[1]);
            parser->at += 2;
        } else {
            buffer_add_byte(into, *parser->at++);
        }
    }
    return !quote;
}

static Expectation classify_command(Bytes word)
{
    ARRAY_EACH(command, COMMANDS)
        for (Bytes rest = bytes_from_string(command->words + 1); rest.len > 0;)
            if (bytes_equal(bytes_split_next(&rest, ' '), word))
                return command->next;
    return EXPECT_ARGUMENT;
}

/* Consumes "NAME=", "NAME+=" or fish's "NAME:", and makes that name the key. */
static bool read_assigned_name(Shell *shell)
{
    Parser *parser = shell->parser;
    const char *start = parser->at;
    Bytes name = parser_skip(parser, NAME_CHARACTERS);
    if (name.len == 0 || !(parser_accept(parser, "=") || parser_accept(parser, "+=") ||
                           (shell->expectation == EXPECT_NAME && parser_accept(parser, ":")))) {
        parser->at = start;
        return false;
    }
    /* pam_env's syntax is "NAME DEFAULT=value". */
    bool is_pam = shell->command.len > 0 &&
                  (bytes_equal_nocase(name, "DEFAULT") || bytes_equal_nocase(name, "OVERRIDE"));
    buffer_truncate(&parser->key, 0);
    buffer_add(&parser->key, is_pam ? shell->command : name);
    return true;
}

/* Sets the expectation and the key for the word after `word`. */
static void advance_expectation(Shell *shell, Bytes word, Bytes raw)
{
    Parser *parser = shell->parser;
    Expectation current = shell->expectation;
    bool is_option = bytes_has_prefix_nocase(word, "-");
    if (current == EXPECT_LOOP_WORD || current == EXPECT_VALUE)
        return;
    bool is_name = current == EXPECT_LOOP_NAME || (current == EXPECT_NAME && !is_option);
    buffer_truncate(&parser->key, 0);
    if (is_name || (is_option && current == EXPECT_ARGUMENT && !memchr(word.data, '=', word.len)))
        buffer_add(&parser->key, word);
    if (current == EXPECT_COMMAND) {
        shell->command = raw;
        shell->expectation = classify_command(word);
    } else if (is_name) {
        shell->expectation = current == EXPECT_NAME ? EXPECT_VALUE : EXPECT_LOOP_WORD;
    } else if (current == EXPECT_INCLUDE) {
        shell->expectation = EXPECT_ARGUMENT;
    }
}

static void read_field(Shell *shell)
{
    Parser *parser = shell->parser;
    bool is_assignment = read_assigned_name(shell);
    const char *start = parser->at;
    buffer_truncate(&parser->value, 0);
    if (!read_word(shell, &parser->value)) {
        parser->at = start;
        parser_emit_comment(parser);
        return;
    }
    ConfigField field = {
        .section = bytes_from_string(""),
        .key = buffer_bytes(&parser->key),
        .value = buffer_bytes(&parser->value),
        .raw = parser_get_range(parser, start),
        .is_computed = shell->is_computed,
    };
    if (!is_assignment && shell->expectation == EXPECT_INCLUDE)
        field.kind = FIELD_INCLUDE;
    if (!is_assignment && shell->expectation == EXPECT_LOOP_WORD)
        field.kind = FIELD_LOOP;
    parser->visitor.visit(parser->visitor.context, &field);
    if (is_assignment)
        buffer_truncate(&parser->key, 0);
    else
        advance_expectation(shell, field.value, field.raw);
}

static void read_here_document(Shell *shell)
{
    Parser *parser = shell->parser;
    Bytes body = {parser->at, 0};
    while (shell->delimiter.len > 0 && parser->at < parser->end) {
        Bytes line = parser_skip_until(parser, "\n");
        parser_accept(parser, "\n");
        if (bytes_equal(bytes_trim(line), buffer_bytes(&shell->delimiter)))
            break;
        body = parser_get_range(parser, body.data);
    }
    if (body.len > 0)
        parser_emit_text(parser, body);
    buffer_truncate(&shell->delimiter, 0);
}

int parse_shell(Parser *parser)
{
    Shell shell = {.parser = parser, .delimiter.sensitive = true};
    while (parser->at < parser->end) {
        if (parser_skip(parser, " \t\r").len > 0 || parser_accept(parser, "\\\n") ||
            parser_accept(parser, "<<<"))
            continue;
        if (parser_is_at(parser, "#")) {
            parser_emit_comment(parser);
        } else if (parser_accept(parser, "<<")) {
            parser_skip(parser, "- \t");
            /* Anything else is a shift in arithmetic. */
            if (isupper((unsigned char)parser_peek(parser, 0)) || parser_is_at(parser, "'\"\\_"))
                read_word(&shell, &shell.delimiter);
        } else if (parser_is_at(parser, WORD_DELIMITERS)) {
            if (*parser->at++ == '\n')
                read_here_document(&shell);
            shell.expectation = EXPECT_COMMAND;
            shell.command = (Bytes){};
            buffer_truncate(&parser->key, 0);
        } else {
            read_field(&shell);
        }
    }
    buffer_clear(&shell.delimiter);
    return 0;
}
