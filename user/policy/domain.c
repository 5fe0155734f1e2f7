#include "policy/domain.h"

#include <ctype.h>

static bool port_parse(Bytes text, uint16_t *ret)
{
    unsigned port = 0;
    for (size_t i = 0; i < text.len; i++) {
        if (!isdigit((unsigned char)text.data[i]) || port > UINT16_MAX)
            return false;
        port = port * 10 + (unsigned)(text.data[i] - '0');
    }
    *ret = (uint16_t)port;
    return port > 0 && port <= UINT16_MAX;
}

static bool name_is_valid(const char *name)
{
    return name[0] != '\0' && name[0] != '.' && !strstr(name, "..") && name[strlen(name) - 1] != '.' &&
           name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.")] == '\0';
}

bool host_parse(Bytes text, Host *ret)
{
    Host host = {};
    Bytes name = text;
    bool bracketed = text.len > 0 && text.data[0] == '[';
    const char *colon = memrchr(text.data, ':', text.len);
    /* Without brackets, more than one colon makes a bare IPv6 address. */
    if (colon && (bracketed ? colon[-1] == ']' : colon == memchr(text.data, ':', text.len))) {
        name = bytes_truncate(text, (size_t)(colon - text.data));
        if (!port_parse(bytes_skip(text, name.len + 1), &host.port))
            return false;
    }
    if (bracketed) {
        if (name.data[name.len - 1] != ']' || !memchr(name.data, ':', name.len))
            return false;
        name = (Bytes){name.data + 1, name.len - 2};
    } else if (name.len > 0 && name.data[name.len - 1] == '.') {
        name.len--;
    }
    if (name.len > 253 || memchr(name.data, '\0', name.len))
        return false;
    for (size_t i = 0; i < name.len; i++)
        host.name[i] = (char)tolower((unsigned char)name.data[i]);

    host.is_address = address_parse(host.name, &host.address);
    if (host.is_address)
        address_format(&host.address, host.name);
    else if (!name_is_valid(host.name))
        return false;
    *ret = host;
    return true;
}

Host host_from_endpoint(const Endpoint *endpoint)
{
    Host host = {.port = endpoint->port, .is_address = true, .address = endpoint->address};
    address_format(&host.address, host.name);
    return host;
}

char *host_text(const Host *host)
{
    if (host->port == 0)
        return xstrdup(host->name);
    bool v6 = strchr(host->name, ':') != NULL;
    return xasprintf("%s%s%s:%u", v6 ? "[" : "", host->name, v6 ? "]" : "", host->port);
}

static bool name_is_below(const char *name, const char *parent)
{
    size_t length = strlen(name), parent_length = strlen(parent);
    return length > parent_length && name[length - parent_length - 1] == '.' &&
           streq(name + length - parent_length, parent);
}

bool host_is_localhost(const Host *host)
{
    return streq(host->name, "localhost") || name_is_below(host->name, "localhost");
}

const char *domain_rule_parse(const char *text, SourceLocation source, DomainRule *ret)
{
    *ret = (DomainRule){.source = source};
    if (streq(text, "*") || skip_prefix(text, "*:")) {
        ret->kind = DOMAIN_ANY;
        if (text[1] && !port_parse(bytes_from_string(text + 2), &ret->host.port))
            return "a port is a number from 1 to 65535";
        return NULL;
    }
    if (skip_prefix(text, "*.")) {
        ret->kind = DOMAIN_BELOW;
        text += 2;
    }
    if (strchr(text, '/'))
        return "write the host alone, with no scheme, path or prefix length";
    if (strchr(text, '*'))
        return "a wildcard can only be \"*\", or a leading \"*.\"";
    if (!host_parse(bytes_from_string(text), &ret->host))
        return "not a host, or host:port (write an international name in its xn-- form)";
    if (ret->kind == DOMAIN_BELOW && ret->host.is_address)
        return "a wildcard cannot match addresses";
    return NULL;
}

char *domain_rule_format(const DomainRule *rule)
{
    static const char *const PREFIXES[] = {[DOMAIN_EXACT] = "", [DOMAIN_BELOW] = "*.", [DOMAIN_ANY] = "*"};
    AUTO(free) char *host = host_text(&rule->host);
    return xasprintf("%s%s", PREFIXES[rule->kind], host);
}

bool domain_rule_matches(const DomainRule *rule, const Host *host)
{
    if (rule->host.port && host->port && rule->host.port != host->port)
        return false;
    if (rule->kind == DOMAIN_BELOW)
        return !host->is_address && name_is_below(host->name, rule->host.name);
    return rule->kind == DOMAIN_ANY || streq(host->name, rule->host.name);
}

bool domain_rule_covers(const DomainRule *wide, const DomainRule *narrow)
{
    if (narrow->kind == DOMAIN_BELOW && streq(wide->host.name, narrow->host.name))
        return wide->kind == DOMAIN_BELOW;
    return domain_rule_matches(wide, &narrow->host);
}

const DomainRule *domain_list_match(const DomainList *list, const Host *host)
{
    VEC_EACH(rule, list)
        if (domain_rule_matches(rule, host))
            return rule;
    return NULL;
}
