/* YAML, through libyaml's events. */
#include <yaml.h>

#include "base/text.h"
#include "formats/parser.h"

typedef struct {
    Parser *parser;
    yaml_parser_t library;
    yaml_event_t event;
    size_t index;        /* libyaml counts characters; this many come before parser->at */
    const char *visited; /* the end of the last scalar */
} Yaml;

static const char *advance_to(Yaml *yaml, yaml_mark_t mark)
{
    Parser *parser = yaml->parser;
    for (; yaml->index < mark.index && parser->at < parser->end; yaml->index++)
        parser->at += size_max(utf8_length((Bytes){parser->at, (size_t)(parser->end - parser->at)}), 1);
    return parser->at;
}

static void clear_event(Yaml *yaml)
{
    if (yaml->event.type == YAML_SCALAR_EVENT)
        explicit_bzero(yaml->event.data.scalar.value, yaml->event.data.scalar.length);
    yaml_event_delete(&yaml->event);
}

static int read_event(Yaml *yaml)
{
    clear_event(yaml);
    if (yaml_parser_parse(&yaml->library, &yaml->event))
        return 0;
    advance_to(yaml, yaml->library.problem_mark);
    return parser_fail(yaml->parser, yaml->library.problem ? yaml->library.problem : "out of memory");
}

/* Between two scalars there are only indicators and comments. */
static void emit_comments(Yaml *yaml, const char *end)
{
    const char *comment = memchr(yaml->visited, '#', (size_t)(end - yaml->visited));
    if (comment)
        parser_emit_text(yaml->parser, (Bytes){comment, (size_t)(end - comment)});
}

/* Returns the scalar's range, without its anchor and tag, which must survive a replacement. */
static Bytes read_scalar(Yaml *yaml, Buffer *into)
{
    Parser range = {.at = advance_to(yaml, yaml->event.start_mark)};
    range.end = advance_to(yaml, yaml->event.end_mark);
    emit_comments(yaml, range.at);
    yaml->visited = range.end;
    while (parser_is_at(&range, "&!")) {
        parser_skip_until(&range, " \t\r\n");
        parser_skip(&range, " \t\r\n");
    }
    buffer_truncate(into, 0);
    buffer_add(into, (Bytes){(const char *)yaml->event.data.scalar.value, yaml->event.data.scalar.length});
    return (Bytes){range.at, (size_t)(range.end - range.at)};
}

static int read_node(Yaml *yaml);

static int read_item(Parser *parser, bool is_list)
{
    Yaml *yaml = parser->context;
    TRY(read_event(yaml));
    if (yaml->event.type == (is_list ? YAML_SEQUENCE_END_EVENT : YAML_MAPPING_END_EVENT))
        return 0;
    if (!is_list) {
        if (yaml->event.type == YAML_SCALAR_EVENT)
            read_scalar(yaml, &parser->key);
        else
            TRY(read_node(yaml));
        TRY(read_event(yaml));
    }
    TRY(read_node(yaml));
    return 1;
}

/* Reads the node that starts with the current event. */
static int read_node(Yaml *yaml)
{
    Parser *parser = yaml->parser;
    yaml_event_type_t type = yaml->event.type;
    if (type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT)
        return parser_read_container(parser, type == YAML_SEQUENCE_START_EVENT, read_item);
    if (type != YAML_SCALAR_EVENT)
        return 0;
    Bytes raw = read_scalar(yaml, &parser->value);
    if (yaml->event.data.scalar.anchor)
        buffer_format(&parser->key, "&%s", (const char *)yaml->event.data.scalar.anchor);
    parser_emit(parser, raw, (Bytes){});
    return 0;
}

static void wipe_range(void *start, const void *end)
{
    explicit_bzero(start, (size_t)((const char *)end - (const char *)start));
}

int parse_yaml(Parser *parser)
{
    Yaml yaml = {.parser = parser, .visited = parser->at};
    parser->context = &yaml;
    if (!yaml_parser_initialize(&yaml.library))
        out_of_memory();
    yaml_parser_set_encoding(&yaml.library, YAML_UTF8_ENCODING);
    yaml_parser_set_input_string(&yaml.library, (const unsigned char *)parser->at,
                                 (size_t)(parser->end - parser->at));
    int r;
    do {
        buffer_truncate(&parser->key, 0);
        r = read_event(&yaml);
        if (r >= 0)
            r = read_node(&yaml);
    } while (r >= 0 && yaml.event.type != YAML_STREAM_END_EVENT);
    if (r >= 0)
        emit_comments(&yaml, parser->end);
    clear_event(&yaml);
    wipe_range(yaml.library.raw_buffer.start, yaml.library.raw_buffer.end);
    wipe_range(yaml.library.buffer.start, yaml.library.buffer.end);
    yaml_parser_delete(&yaml.library);
    return r;
}
