/* What the parsers of formats/ share. Private to this directory. */
#pragma once

#include "formats/field.h"

typedef struct {
    const char *at, *end;
    FieldVisitor visitor;
    Buffer section, key, value; /* of the field that is being read */
    void *context;              /* the state of one format's parser */
    unsigned depth;             /* of nested containers */
    const char *error;          /* why parsing stopped at `at` */
} Parser;

/* Returns the byte `offset` ahead, or NUL past the end. The text itself holds no NUL. */
static inline char parser_peek(const Parser *parser, size_t offset)
{
    return offset < (size_t)(parser->end - parser->at) ? parser->at[offset] : '\0';
}

static inline bool parser_is_at(const Parser *parser, const char *characters)
{
    return parser->at < parser->end && strchr(characters, *parser->at);
}

static inline Bytes parser_get_range(const Parser *parser, const char *start)
{
    return (Bytes){start, (size_t)(parser->at - start)};
}

/* Consumes `text` if it comes next. */
bool parser_accept(Parser *parser, const char *text);
/* Consume the bytes that are, or are not, among `characters`, and return them. */
Bytes parser_skip(Parser *parser, const char *characters);
Bytes parser_skip_until(Parser *parser, const char *characters);

/* Sets parser->error, and returns -EBADMSG. */
int parser_fail(Parser *parser, const char *error);
/* Visits parser->section, key and value. */
void parser_emit(Parser *parser, Bytes raw, Bytes entry);
void parser_emit_text(Parser *parser, Bytes text);
/* Consumes the rest of the line, but for its line feed, and visits it as text. */
void parser_emit_comment(Parser *parser);

/* Appends parser->key to the section, and returns the section's previous length. */
size_t parser_enter_key(Parser *parser);
/* Reads a list or a map under parser->key. `read_item` reads one item and returns 1, or returns 0 at the end,
 * or -errno. The key of a list item is the item before it if that is an option, and else the list's key. */
int parser_read_container(Parser *parser, bool is_list, int (*read_item)(Parser *parser, bool is_list));
/* Consumes the escape after a backslash, as JSON and TOML write them, and appends its character. */
int parser_read_escape(Parser *parser, Buffer *into);

int parse_dotenv(Parser *parser);
int parse_shell(Parser *parser);
int parse_ini(Parser *parser);
int parse_git_config(Parser *parser);
int parse_json(Parser *parser);
int parse_yaml(Parser *parser);
int parse_toml(Parser *parser);
int parse_netrc(Parser *parser);
int parse_xml(Parser *parser);
