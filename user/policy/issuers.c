#include "policy/issuers.h"

#include <ctype.h>
#include <threads.h>

#include "base/map.h"
#include "policy/wildcard.h"

#define ALL_ISSUERS "*"

static const char TABLE_TEXT[] = {
#embed "policy/issuers.json" suffix(, 0)
};

static const cJSON *table;
static IssuerList issuers;
static Map key_segments; /* the last literal segment of each route outside AWS */

static void parse_table(void)
{
    table = check_alloc(cJSON_Parse(TABLE_TEXT));
}

static const cJSON *get_entries(void)
{
    static once_flag once = ONCE_FLAG_INIT;
    call_once(&once, parse_table);
    return json_get(table, "issuers");
}

static const Regex *compile_routes(const cJSON *routes)
{
    const cJSON *definitions = json_get(table, "definitions");
    AUTO(buffer_clear) Buffer expression = {};
    JSON_EACH(route, routes) {
        Bytes parameter = bytes_from_string(route->valuestring);
        Bytes method = bytes_split_next(&parameter, ' ');
        Bytes path = bytes_split_next(&parameter, '?');
        buffer_add_text(&expression, expression.len > 0 ? "|(?:\\*|" : "(?:\\*|");
        wildcard_translate(method, ' ', definitions, &expression);
        buffer_add_text(&expression, ") ");
        if (parameter.len > 0)
            buffer_format(&expression, "(?=[^ ]*&%.*s&)", (int)parameter.len, parameter.data);
        buffer_add_text(&expression, "[^ ]* ");
        wildcard_translate(path, '/', definitions, &expression);
        /* Rails and Grape accept a format suffix, such as ".json", on every route. */
        buffer_add_text(&expression, "(?:\\.[^/]*)?");
    }
    return wildcard_compile_expression(buffer_bytes(&expression).data);
}

static void compile_issuers(void)
{
    JSON_EACH(entry, get_entries()) {
        Issuer issuer = {
            .name = json_text(entry, "name"),
            .kind = json_text(entry, "kind"),
            .aws_signing_name = json_text(entry, "awsSigningName"),
            .actions = json_get(entry, "actions"),
            .mutations = json_get(entry, "mutations"),
        };
        if (json_get(entry, "awsHosts"))
            issuer.aws_hosts = wildcard_compile_hosts(json_get(entry, "awsHosts"), nullptr);
        if (json_get(entry, "routes"))
            issuer.routes = compile_routes(json_get(entry, "routes"));
        VEC_PUSH(&issuers, issuer);
    }
}

const IssuerList *get_issuers(void)
{
    static once_flag once = ONCE_FLAG_INIT;
    call_once(&once, compile_issuers);
    return &issuers;
}

/* Lower-cases the segment in place, and returns it without its format suffix. */
static Bytes normalize_segment(char *segment)
{
    size_t length = strcspn(segment, "./");
    for (size_t i = 0; i < length; i++)
        segment[i] = (char)tolower((unsigned char)segment[i]);
    return (Bytes){.data = segment, .len = length};
}

/* Overwrites `route`, which has no braces. Aborts if it has no literal segment. */
static void add_key_segment(char *route)
{
    route[strcspn(route, "?")] = '\0';
    for (char *slash; (slash = strrchr(route, '/')); *slash = '\0') {
        if (!strchr(slash, '*')) {
            map_add(&key_segments, 0, normalize_segment(slash + 1));
            return;
        }
    }
    abort();
}

static void index_key_segments(void)
{
    AUTO(strings_clear) Strings routes = {};
    JSON_EACH(entry, get_entries())
        if (!json_get(entry, "awsSigningName"))
            JSON_EACH(route, json_get(entry, "routes"))
                wildcard_expand(route->valuestring, json_get(table, "definitions"), &routes);
    VEC_EACH(expanded, &routes)
        add_key_segment(*expanded);
}

bool issuers_may_match_path(const char *path)
{
    static once_flag once = ONCE_FLAG_INIT;
    call_once(&once, index_key_segments);
    AUTO(free) char *copy = xstrdup(path);
    for (char *slash = strchr(copy, '/'); slash; slash = strchr(slash + 1, '/'))
        if (map_get(&key_segments, 0, normalize_segment(slash + 1)))
            return true;
    return false;
}

static bool is_issuer_name(const char *name)
{
    JSON_EACH(entry, get_entries())
        if (streq(name, json_text(entry, "name")))
            return true;
    return false;
}

int issuers_merge_allowed(const Settings *settings, Strings *allowed, Diagnostics *diagnostics)
{
    Setting setting = settings_find(settings, "sandbox." ALLOW_ISSUERS_KEY, SCOPES_TRUSTED, diagnostics);
    JSON_EACH(item, setting.value) {
        if (!streq(item->valuestring, ALL_ISSUERS) && !is_issuer_name(item->valuestring))
            return source_error(diagnostics, settings_locate(setting.file, item),
                                "allowIssuers: unknown issuer \"%s\"; use the name that the refusal gives, "
                                "or \"" ALL_ISSUERS "\"",
                                item->valuestring);
        strings_add_unique(allowed, item->valuestring);
    }
    return 0;
}

bool issuer_is_allowed(const Issuer *issuer, const Strings *allowed)
{
    return strings_contain(allowed, issuer->name) || strings_contain(allowed, ALL_ISSUERS);
}
