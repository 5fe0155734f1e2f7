#include "proxy/dns/resolver.h"

#include <arpa/nameser.h>
#include <zlib.h>

#define FIRST_SYNTHETIC_ADDRESS (RESOLVER_ADDRESS + 1)
#define SYNTHETIC_ADDRESS_COUNT (~SYNTHETIC_NETMASK - 2)
#define MAX_NAMES 100000
#define CODE_FORWARD UINT8_MAX

void report_blocked(const EventSink *events, const Host *host, const DomainRule *deny)
{
    AUTO(free) char *target = host_text(host);
    AUTO(free) char *source = deny ? source_text(deny->source) : NULL;
    const char *rule = deny ? "in network.deniedDomains" : "not in network.allowedDomains";
    event_report(events,
                 (Event){.action = "deny", .kind = "net", .target = target, .rule = rule, .source = source});
}

/* Returns the length of the question, whose name becomes *name, or 0 when it is malformed. */
static size_t read_question(Bytes question, Buffer *name)
{
    size_t offset = 0;
    for (; offset < question.len && question.data[offset] != 0; offset += 1 + (size_t)question.data[offset]) {
        size_t length = (uint8_t)question.data[offset];
        if (length > NS_MAXLABEL || offset + 1 + length > size_min(question.len, NS_MAXCDNAME) ||
            memchr(question.data + offset + 1, '.', length))
            return 0;
        buffer_add(name, (Bytes){question.data + offset + 1, length});
        buffer_add_byte(name, '.');
    }
    return offset + 1 + NS_QFIXEDSZ <= question.len ? offset + 1 + NS_QFIXEDSZ : 0;
}

/* The address is a hash of `name`, so one that a client has cached stays valid for a later supervisor. */
static uint32_t allocate_synthetic_address(Resolver *resolver, const char *name)
{
    for (uLong slot = crc32_z(0, (const unsigned char *)name, strlen(name));; slot++) {
        uint32_t address = FIRST_SYNTHETIC_ADDRESS + (uint32_t)(slot % SYNTHETIC_ADDRESS_COUNT);
        size_t index = map_get(&resolver->by_address, address, bytes_from_string(""));
        if (index && streq(resolver->names.items[index - 1], name))
            return address;
        if (index)
            continue;
        if (resolver->names.len == MAX_NAMES)
            return 0;
        strings_append_owned(&resolver->names, xstrdup(name));
        *map_get_or_insert(&resolver->by_address, address, bytes_from_string("")) = resolver->names.len;
        return address;
    }
}

/* Returns a DNS response code, or CODE_FORWARD. */
static uint8_t resolve_name(Resolver *resolver, Bytes name, bool wants_address, uint32_t *ret)
{
    Host host;
    if (!host_parse(name, &host) || host.is_address || host.port)
        return resolver->only_for ? CODE_FORWARD : ns_r_nxdomain;
    if (host_is_localhost(&host)) {
        *ret = INADDR_LOOPBACK;
        return ns_r_noerror;
    }
    NetworkVerdict verdict = network_check_host(resolver->network, &host);
    if (!verdict.allowed) {
        if (wants_address)
            report_blocked(resolver->events, &host, verdict.rule);
        return ns_r_nxdomain;
    }
    if (resolver->only_for && !domain_list_match(resolver->only_for, &host))
        return CODE_FORWARD;
    *ret = allocate_synthetic_address(resolver, host.name);
    return *ret ? ns_r_noerror : ns_r_servfail;
}

/* Writes a reply's header and question, and returns their length, which for a malformed query is the
 * header's. */
static size_t start_reply(Bytes query, uint8_t reply[DNS_MAX_BYTES], Buffer *name)
{
    const uint8_t *header = (const uint8_t *)query.data;
    /* The same ID, as a recursive, authoritative answer. */
    const uint8_t start[NS_HFIXEDSZ] = {header[0], header[1], 0x84 | (header[2] & 1), 0x80};
    memcpy(reply, start, sizeof(start));
    size_t length = read_question(bytes_skip(query, NS_HFIXEDSZ), name);
    if (length == 0 || header[2] & 0x78 || header[4] != 0 || header[5] != 1) {
        reply[3] |= ns_r_formerr;
        return NS_HFIXEDSZ;
    }
    reply[5] = 1;
    memcpy(reply + NS_HFIXEDSZ, header + NS_HFIXEDSZ, length);
    return NS_HFIXEDSZ + length;
}

size_t resolver_answer(Resolver *resolver, Bytes query, uint8_t reply[DNS_MAX_BYTES])
{
    if (query.len < NS_HFIXEDSZ || query.data[2] & 0x80)
        return 0;
    AUTO(buffer_clear) Buffer name = {};
    uint8_t *end = reply + start_reply(query, reply, &name);
    if (end == reply + NS_HFIXEDSZ)
        return NS_HFIXEDSZ;

    bool wants_address = memcmp(end - NS_QFIXEDSZ, "\0\1\0\1", NS_QFIXEDSZ) == 0; /* type A, class IN */
    uint32_t address = 0;
    uint8_t code = resolve_name(resolver, buffer_bytes(&name), wants_address, &address);
    if (code == CODE_FORWARD)
        return RESOLVER_FORWARDS;
    reply[3] |= code;
    if (address && wants_address) {
        /* The question's name, A, IN, for an hour, four bytes. */
        static const uint8_t RECORD[] = {0xc0, NS_HFIXEDSZ, 0, 1, 0, 1, 0, 0, 0x0e, 0x10, 0, 4};
        reply[7] = 1;
        address = htonl(address);
        end = mempcpy(mempcpy(end, RECORD, sizeof(RECORD)), &address, sizeof(address));
    }
    return (size_t)(end - reply);
}

size_t resolver_fail(Bytes query, uint8_t reply[DNS_MAX_BYTES])
{
    AUTO(buffer_clear) Buffer name = {};
    size_t length = start_reply(query, reply, &name);
    reply[3] |= ns_r_servfail;
    return length;
}

const char *resolver_name(const Resolver *resolver, const Address *address)
{
    size_t index = map_get(&resolver->by_address, address_to_v4(address), bytes_from_string(""));
    return index ? resolver->names.items[index - 1] : NULL;
}

void resolver_clear(Resolver *resolver)
{
    strings_clear(&resolver->names);
    map_clear(&resolver->by_address);
}
