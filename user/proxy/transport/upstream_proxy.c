#include "proxy/transport/upstream_proxy.h"

#include "os/environment_list.h"

#define MAX_REPLY_BYTES (16 * KIB)

/* In each pair the first takes precedence, as in curl. */
static const char *const VARIABLES[TRAFFIC_KINDS][2] = {
    [TRAFFIC_TLS] = {"https_proxy", "HTTPS_PROXY"},
    [TRAFFIC_HTTP] = {"http_proxy", "HTTP_PROXY"},
    [TRAFFIC_OTHER] = {"all_proxy", "ALL_PROXY"},
};

bool upstream_proxy_is_named_by(Bytes variable)
{
    ARRAY_EACH(names, VARIABLES)
        if (bytes_equal_nocase(variable, (*names)[0]))
            return true;
    return false;
}

static const char *select_variable(char *const *environment, const char *const names[2])
{
    const char *first = environment_lookup(environment, names[0]);
    return names[first && *first ? 0 : 1];
}

static void add_length_prefixed(Buffer *out, Bytes text)
{
    buffer_add_byte(out, (char)text.len);
    buffer_add(out, text);
}

static int store_login(SecretStore *store, Bytes encoded, UpstreamProxy *upstream_proxy)
{
    AUTO(buffer_clear) Buffer plain = {.sensitive = true};
    AUTO(buffer_clear) Buffer login = {.sensitive = true};
    percent_decode(bytes_split_next(&encoded, ':'), &plain);
    size_t name_length = plain.len;
    buffer_add_byte(&plain, ':');
    percent_decode(encoded, &plain);
    if (upstream_proxy->socks) {
        if (size_max(name_length, plain.len - name_length - 1) > UINT8_MAX)
            return -EINVAL;
        buffer_add_byte(&login, 1);
        add_length_prefixed(&login, bytes_truncate(buffer_bytes(&plain), name_length));
        add_length_prefixed(&login, bytes_skip(buffer_bytes(&plain), name_length + 1));
    } else {
        buffer_add_text(&login, "Basic ");
        base64_encode(buffer_bytes(&plain), &login);
    }
    return store_add_internal(store, buffer_bytes(&login), &upstream_proxy->login);
}

/* [SCHEME://][NAME:PASSWORD@]HOST[:PORT][/] */
static int parse_url(SecretStore *store, Bytes url, UpstreamProxy *ret)
{
    Bytes rest = url, scheme = bytes_split_next(&rest, ':');
    if (bytes_has_prefix_nocase(rest, "//")) {
        ret->socks = bytes_equal_nocase(scheme, "socks5") || bytes_equal_nocase(scheme, "socks5h") ||
                     bytes_equal_nocase(scheme, "socks");
        if (!ret->socks && !bytes_equal_nocase(scheme, "http"))
            return -EINVAL;
        url = bytes_skip(rest, 2);
    }
    const char *at = memrchr(url.data, '@', url.len);
    rest = at ? bytes_skip(url, (size_t)(at - url.data) + 1) : url;
    if (!host_parse(bytes_split_next(&rest, '/'), &ret->host))
        return -EINVAL;
    if (!ret->host.port)
        ret->host.port = ret->socks ? 1080 : 80;
    return at ? store_login(store, bytes_truncate(url, (size_t)(at - url.data)), ret) : 0;
}

int upstream_proxies_read(char *const *environment, SecretStore *store, Diagnostics *diagnostics,
                          UpstreamProxies *ret)
{
    for (size_t traffic = 0; traffic < TRAFFIC_KINDS; traffic++) {
        const char *name = select_variable(environment, VARIABLES[traffic]),
                   *url = environment_lookup(environment, name);
        if (!url || !*url)
            continue;
        int r = parse_url(store, bytes_trim(bytes_from_string(url)), &ret->by_traffic[traffic]);
        if (r == -EINVAL)
            return diagnostics_set_error(diagnostics, r, "%s must be http://HOST:PORT or socks5://HOST:PORT",
                                         name);
        TRY_OR(diagnostics, r, "cannot lock memory (raise ulimit -l)");
    }
    const char *name = select_variable(environment, (const char *[]){"no_proxy", "NO_PROXY"});
    string_replace(&ret->exceptions, environment_lookup(environment, name));
    return 0;
}

static bool is_in_range(const Host *host, const Host *start, unsigned long bits)
{
    bits += IN6_IS_ADDR_V4MAPPED(&start->address) ? 96 : 0;
    for (unsigned bit = 0; bit < size_min(bits, 128); bit++)
        if ((host->address.s6_addr[bit / 8] ^ start->address.s6_addr[bit / 8]) & 0x80 >> bit % 8)
            return false;
    return true;
}

/* An entry is "*", a name with all below it, an address or a range, and can have a port. */
static bool is_exception(Bytes entry, const Host *host)
{
    Bytes bits = entry, name = bytes_split_next(&bits, '/');
    Host named;
    if (bytes_equal_nocase(entry, "*"))
        return true;
    if (bytes_has_prefix_nocase(name, "*.") || bytes_has_prefix_nocase(name, "."))
        bytes_split_next(&name, '.');
    if (!host_parse(name, &named) || named.is_address != host->is_address ||
        (named.port && named.port != host->port))
        return false;
    if (named.is_address)
        return is_in_range(host, &named, bits.len > 0 ? strtoul(bits.data, NULL, 10) : 128);
    return domain_rule_matches(&(DomainRule){.kind = DOMAIN_EXACT, .host = named}, host) ||
           domain_rule_matches(&(DomainRule){.kind = DOMAIN_BELOW, .host = named}, host);
}

static bool is_local(const Host *host)
{
    return host->is_address ? address_is_loopback(&host->address) : host_is_localhost(host);
}

const UpstreamProxy *upstream_proxy_choose(const UpstreamProxies *upstream_proxies, const Network *network,
                                           const Host *host, Traffic traffic)
{
    static UpstreamProxy configured = {.host.name = "localhost"};
    if (network->http_proxy_port || network->socks_proxy_port) {
        configured.socks =
            network->socks_proxy_port && (traffic == TRAFFIC_OTHER || !network->http_proxy_port);
        configured.host.port = configured.socks ? network->socks_proxy_port : network->http_proxy_port;
        return &configured;
    }
    const UpstreamProxy *upstream_proxy = &upstream_proxies->by_traffic[traffic];
    if (!upstream_proxy->host.port)
        upstream_proxy = &upstream_proxies->by_traffic[TRAFFIC_OTHER];
    /* A remote proxy would connect to its own loopback. */
    if (!upstream_proxy->host.port || (is_local(host) && !is_local(&upstream_proxy->host)))
        return NULL;
    for (const char *at = upstream_proxies->exceptions; at && *at; at += strspn(at, ", ")) {
        Bytes entry = {at, strcspn(at, ", ")};
        if (is_exception(entry, host))
            return NULL;
        at += entry.len;
    }
    return upstream_proxy;
}

bool upstream_proxy_forwards(const UpstreamProxy *upstream_proxy)
{
    return upstream_proxy && !upstream_proxy->socks;
}

void upstream_proxy_address_request(const UpstreamProxy *upstream_proxy, const Host *host, HttpHeaders *head)
{
    if (!upstream_proxy_forwards(upstream_proxy))
        return;
    AUTO(free) char *authority = host_text(host);
    AUTO(buffer_clear) Buffer text = {.sensitive = true};
    buffer_format(&text, "http://%s", authority);
    buffer_add(&text, head_text(head, head->target));
    head->target = head_store(head, buffer_bytes(&text));
    buffer_truncate(&text, 0);
    if (upstream_proxy->login && !secret_append_encoded(upstream_proxy->login, ENCODING_RAW, &text))
        head_set(head, "Proxy-Authorization", text.data);
}

enum {
    SOCKS_GREETED,
    SOCKS_LOGGED_IN,
    SOCKS_REQUESTED,
};

enum {
    SOCKS_V4 = 1,
    SOCKS_NAME = 3,
    SOCKS_V6 = 4,
};

void proxy_handshake_start(ProxyHandshake *handshake, Buffer *out)
{
    const Secret *login = handshake->upstream_proxy.login;
    if (handshake->upstream_proxy.socks) {
        buffer_add(out, login ? (Bytes){"\5\2\0\2", 4} : (Bytes){"\5\1\0", 3});
        return;
    }
    AUTO(free) char *authority = host_text(handshake->host);
    buffer_format(out, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", authority, authority);
    if (login) {
        buffer_add_text(out, "Proxy-Authorization: ");
        secret_append_encoded(login, ENCODING_RAW, out);
        buffer_add_text(out, "\r\n");
    }
    buffer_add_text(out, "\r\n");
}

static int set_refusal(char **ret_failure, const char *reason, unsigned code)
{
    *ret_failure = xasprintf("the outgoing proxy %s (%u)", reason, code);
    return -ECONNREFUSED;
}

static int parse_http_reply(Bytes reply, char **ret_failure)
{
    if (!bytes_has_suffix_nocase(reply, "\n\r\n") && !bytes_has_suffix_nocase(reply, "\n\n") &&
        reply.len < MAX_REPLY_BYTES)
        return 0;
    bool http = bytes_has_prefix_nocase(bytes_split_next(&reply, ' '), "HTTP/1.");
    unsigned status = http ? (unsigned)strtoul(reply.data, NULL, 10) : 0;
    if (status / 100 == 2)
        return 1;
    return set_refusal(ret_failure, status == 407 ? "wants another login" : "refused it", status);
}

static void write_socks_request(const Host *host, Buffer *out)
{
    bool v4 = IN6_IS_ADDR_V4MAPPED(&host->address);
    buffer_add(out, (Bytes){"\5\1\0", 3});
    if (host->is_address) {
        buffer_add_byte(out, v4 ? SOCKS_V4 : SOCKS_V6);
        buffer_add(out, bytes_skip((Bytes){(const char *)&host->address, sizeof(Address)}, v4 ? 12 : 0));
    } else {
        buffer_add_byte(out, SOCKS_NAME);
        add_length_prefixed(out, bytes_from_string(host->name));
    }
    buffer_add_number(out, host->port, 2);
}

static int parse_socks_reply(ProxyHandshake *handshake, Buffer *out, char **ret_failure)
{
    const uint8_t *reply = (const uint8_t *)handshake->reply.data;
    size_t length = handshake->reply.len;
    if (length < 2)
        return 0;
    uint8_t code = reply[1];
    if (handshake->step == SOCKS_REQUESTED && code != 0)
        return set_refusal(ret_failure, "refused it", code);
    if (handshake->step == SOCKS_REQUESTED && length > 4 && reply[3] == SOCKS_V4)
        return length == 6 + sizeof(struct in_addr);
    if (handshake->step == SOCKS_REQUESTED)
        return length > 4 && length == 6 + (reply[3] == SOCKS_V6 ? sizeof(struct in6_addr) : 1U + reply[4]);

    buffer_truncate(&handshake->reply, 0);
    if (handshake->step == SOCKS_GREETED && code == 2 && handshake->upstream_proxy.login) {
        secret_append_encoded(handshake->upstream_proxy.login, ENCODING_RAW, out);
        handshake->step = SOCKS_LOGGED_IN;
        return 0;
    }
    if (code != 0)
        return set_refusal(ret_failure, "wants another login", code);
    write_socks_request(handshake->host, out);
    handshake->step = SOCKS_REQUESTED;
    return 0;
}

int proxy_handshake_take(ProxyHandshake *handshake, char byte, Buffer *out, char **ret_failure)
{
    buffer_add_byte(&handshake->reply, byte);
    return handshake->upstream_proxy.socks ? parse_socks_reply(handshake, out, ret_failure)
                                           : parse_http_reply(buffer_bytes(&handshake->reply), ret_failure);
}
