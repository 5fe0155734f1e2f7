#include "policy/provider_hosts.h"

#include <threads.h>

#include "policy/wildcard.h"

static const char TABLE_TEXT[] = {
#embed "policy/provider-hosts.json" suffix(, 0)
};

static const cJSON *table;
static const Regex *endpoints, *exceptions;

static void parse_table(void)
{
    table = check_alloc(cJSON_Parse(TABLE_TEXT));
}

static const cJSON *get_domains(void)
{
    static once_flag once = ONCE_FLAG_INIT;
    call_once(&once, parse_table);
    return json_get(table, "domains");
}

static void compile_patterns(void)
{
    endpoints = wildcard_compile_hosts(json_get(table, "hosts"), json_get(table, "definitions"));
    exceptions = wildcard_compile_hosts(json_get(table, "except"), json_get(table, "definitions"));
}

bool is_provider_domain(const char *name)
{
    JSON_EACH(domain, get_domains())
        if (streq(name, domain->valuestring))
            return true;
    return false;
}

Bytes get_provider_endpoint(const Host *host)
{
    static once_flag once = ONCE_FLAG_INIT;
    for (const char *dot = strchr(host->name, '.'); dot; dot = strchr(dot + 1, '.')) {
        if (!is_provider_domain(dot + 1))
            continue;
        call_once(&once, compile_patterns);
        Bytes labels = {.data = host->name, .len = (size_t)(dot - host->name)};
        if (wildcard_match(endpoints, labels) > 0 && wildcard_match(exceptions, labels) == 0)
            return labels;
    }
    return bytes_from_string("");
}
