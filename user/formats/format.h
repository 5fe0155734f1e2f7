/* Parsers for the formats in which people keep settings and secrets. Each reports the values of a file
 * together with their byte ranges, so that one value can be replaced and every other byte kept. */
#pragma once

#include "base/diagnostics.h"
#include "formats/field.h"

typedef enum : uint8_t {
    FORMAT_UNKNOWN,
    FORMAT_DOTENV,
    FORMAT_SHELL, /* sh, bash, zsh, fish and csh */
    FORMAT_INI,
    FORMAT_GIT_CONFIG,
    FORMAT_JSON, /* with comments and trailing commas */
    FORMAT_YAML,
    FORMAT_TOML,
    FORMAT_NETRC,
    FORMAT_URLS, /* one on each line */
    FORMAT_XML,
    FORMAT_TEXT, /* any other syntax: each line is text */
    FORMAT_COUNT,
} FileFormat;

/* Returns the format that the name `path` implies, or FORMAT_UNKNOWN. Does not read the file. */
FileFormat format_detect(const char *path);

/* Visits the fields in order; their `raw` ranges do not overlap. A byte order mark and CRLF are accepted.
 * Returns -EBADMSG for malformed text, with a message that names `name` and the line and quotes no value. The
 * fields before the error have been visited by then. */
int format_parse(FileFormat format, const char *name, Bytes text, FieldVisitor visitor,
                 Diagnostics *diagnostics);

/* Appends the text that, in place of field->raw, gives the field `value`. */
void format_quote(FileFormat format, const ConfigField *field, Bytes value, Buffer *out);
