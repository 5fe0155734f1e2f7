/* XML, as far as Maven's settings need it. The key of a text node is the name of its element. Entities are
 * not decoded, so a value is always its raw text. */
#include "formats/parser.h"

static void set_buffer(Buffer *buffer, Bytes content)
{
    buffer_truncate(buffer, 0);
    buffer_add(buffer, content);
}

/* Consumes up to and including `terminator`, and sets *ret to what precedes it. */
static int read_until(Parser *parser, const char *terminator, Bytes *ret)
{
    const char *end = memmem(parser->at, (size_t)(parser->end - parser->at), terminator, strlen(terminator));
    if (!end)
        return parser_fail(parser, "a tag, a comment or a CDATA section is not closed");
    *ret = (Bytes){parser->at, (size_t)(end - parser->at)};
    parser->at = end + strlen(terminator);
    return 0;
}

/* `name` is the text of the last <name> element, which is the key of a <value>, as in an HTTP header. */
static void emit_content(Parser *parser, Bytes element, Bytes content, Bytes *name)
{
    content = bytes_trim(content);
    if (content.len == 0)
        return;
    if (bytes_equal_nocase(element, "name"))
        *name = content;
    set_buffer(&parser->key, bytes_equal_nocase(element, "value") ? *name : element);
    set_buffer(&parser->value, content);
    parser_emit(parser, content, content);
}

int parse_xml(Parser *parser)
{
    Bytes element = bytes_from_string(""), name = element, text = element;
    while (emit_content(parser, element, parser_skip_until(parser, "<"), &name), parser->at < parser->end) {
        if (parser_accept(parser, "<![CDATA[")) {
            TRY(read_until(parser, "]]>", &text));
            emit_content(parser, element, text, &name);
        } else if (parser->depth == 0 && parser_accept(parser, "<!--")) {
            TRY(read_until(parser, "-->", &text));
            /* A server that is commented out still has its password, so a comment is parsed as XML too. */
            Parser comment = {.at = text.data,
                              .end = text.data + text.len,
                              .visitor = parser->visitor,
                              .key.sensitive = true,
                              .value.sensitive = true,
                              .depth = 1};
            if (parse_xml(&comment) < 0)
                parser_emit_text(parser, (Bytes){comment.at, (size_t)(comment.end - comment.at)});
            buffer_clear(&comment.key);
            buffer_clear(&comment.value);
        } else {
            parser->at++;
            TRY(read_until(parser, ">", &text));
            Parser tag = {.at = text.data, .end = text.data + text.len};
            element = parser_skip_until(&tag, " \t\r\n/");
            parser_emit_text(parser, bytes_skip(text, element.len));
        }
    }
    return 0;
}
