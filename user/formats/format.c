#include "formats/format.h"

#include <fnmatch.h>

#include "base/text.h"
#include "formats/parser.h"

/* The first match counts. */
static const struct {
    const char *pattern;
    FileFormat format;
} FILE_NAMES[] = {
    {"*.@(json|jsonc)", FORMAT_JSON},
    {"*.@(yaml|yml)", FORMAT_YAML},
    {"*/@(kubeconfig|.kube/config|.gem/credentials|.bundle/config|.config/hub)", FORMAT_YAML},
    {"*.toml", FORMAT_TOML},
    {"*/.cargo/credentials", FORMAT_TOML},
    {"*/@(.git-credentials|git/credentials)", FORMAT_URLS},
    {"*/@(.gitconfig|gitconfig|.git/config|git/config)", FORMAT_GIT_CONFIG},
    {"*@(.netrc|/_netrc|/netrc|/.authinfo)", FORMAT_NETRC},
    {"*@(.envrc|.sh|.bash|.zsh|.fish)", FORMAT_SHELL},
    {"*@(.env|/.env.+([!/])|/.dev.vars)", FORMAT_DOTENV},
    {"*@(.ini|.cfg|.cnf|npmrc|.pypirc|.yarnrc|/pip.conf|/rclone.conf|.s3cfg|.boto|.databrickscfg)",
     FORMAT_INI},
    {"*/.aws/@(config|credentials)", FORMAT_INI},
};

FileFormat format_detect(const char *path)
{
    ARRAY_EACH(name, FILE_NAMES)
        if (fnmatch(name->pattern, path, FNM_EXTMATCH) == 0)
            return name->format;
    return FORMAT_UNKNOWN;
}

static int parse_text(Parser *parser)
{
    while (parser_skip(parser, "\n"), parser->at < parser->end)
        parser_emit_comment(parser);
    return 0;
}

static int parse_urls(Parser *parser)
{
    while (parser_skip(parser, " \t\r\n"), parser->at < parser->end) {
        Bytes line = bytes_trim(parser_skip_until(parser, "\n"));
        if (!bytes_contain(line, bytes_from_string("://")) && !bytes_has_prefix_nocase(line, "#"))
            return parser_fail(parser, "expected a URL");
        parser_emit_text(parser, line);
    }
    return 0;
}

static const struct {
    const char *name;
    int (*parse)(Parser *parser);
} FORMATS[FORMAT_COUNT] = {
    [FORMAT_DOTENV] = {"dotenv", parse_dotenv},
    [FORMAT_SHELL] = {"shell", parse_shell},
    [FORMAT_INI] = {"INI", parse_ini},
    [FORMAT_GIT_CONFIG] = {"git config", parse_git_config},
    [FORMAT_JSON] = {"JSON", parse_json},
    [FORMAT_YAML] = {"YAML", parse_yaml},
    [FORMAT_TOML] = {"TOML", parse_toml},
    [FORMAT_NETRC] = {"netrc", parse_netrc},
    [FORMAT_URLS] = {"list of URLs", parse_urls},
    [FORMAT_XML] = {"XML", parse_xml},
    [FORMAT_TEXT] = {"text", parse_text},
};

int format_parse(FileFormat format, const char *name, Bytes text, FieldVisitor visitor,
                 Diagnostics *diagnostics)
{
    if (format == FORMAT_UNKNOWN || format >= FORMAT_COUNT)
        return diagnostics_set_error(diagnostics, -EBADMSG, "%s has no known format", name);
    if (memchr(text.data, '\0', text.len))
        return diagnostics_set_error(diagnostics, -EBADMSG, "%s is binary, or UTF-16; save it as UTF-8",
                                     name);
    text = without_byte_order_mark(text);
    Parser parser = {
        .at = text.data,
        .end = text.data + text.len,
        .visitor = visitor,
        .section.sensitive = true,
        .key.sensitive = true,
        .value.sensitive = true,
    };
    int r = FORMATS[format].parse(&parser);
    buffer_clear(&parser.section);
    buffer_clear(&parser.key);
    buffer_clear(&parser.value);
    if (r >= 0)
        return 0;
    unsigned line = 1;
    for (const char *at = text.data; at < parser.at; at++)
        line += *at == '\n';
    return diagnostics_set_error(diagnostics, r, "%s:%u: invalid %s: %s", name, line, FORMATS[format].name,
                                 parser.error);
}

static void add_shell_word(const ConfigField *field, Bytes value, Buffer *out)
{
    char quote = field->is_computed ? '"' : '\'';
    buffer_add_byte(out, quote);
    for (size_t i = 0; i < value.len; i++) {
        if (value.data[i] == quote)
            buffer_add_text(out, field->is_computed ? "\\\"" : "'\\''");
        else
            buffer_add_byte(out, value.data[i]);
    }
    buffer_add_byte(out, quote);
}

void format_quote(FileFormat format, const ConfigField *field, Bytes value, Buffer *out)
{
    if (format == FORMAT_SHELL) {
        add_shell_word(field, value, out);
        return;
    }
    /* Every other format understands double quotes with these escapes. */
    buffer_add_byte(out, '"');
    for (size_t i = 0; i < value.len; i++) {
        char byte = value.data[i];
        if (byte == '"' || byte == '\\')
            buffer_format(out, "\\%c", byte);
        else if (byte == '\n' || byte == '\t')
            buffer_add_text(out, byte == '\n' ? "\\n" : "\\t");
        else if ((uint8_t)byte < ' ' && format != FORMAT_GIT_CONFIG)
            buffer_format(out, "\\u%04x", (unsigned)byte);
        else
            buffer_add_byte(out, byte);
    }
    buffer_add_byte(out, '"');
    if (bytes_has_suffix_nocase(field->raw, "\n")) /* a YAML block scalar */
        buffer_add_byte(out, '\n');
}
