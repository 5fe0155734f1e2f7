#include "fuzz.h"
#include "proxy/protocol_detect.h"

/* Once the start of a TLS hello has been judged, more bytes change nothing. */
void fuzz_hello(Bytes input)
{
    size_t cut = (size_t)take_choice(&input) * 2;
    Host early = {}, late = {};
    AUTO(free) char *exact = check_alloc(malloc(size_max(input.len, 1)));
    memcpy(exact, input.data, input.len);
    DetectedProtocol first = protocol_detect((Bytes){exact, size_min(cut, input.len)}, &early);
    DetectedProtocol whole = protocol_detect((Bytes){exact, input.len}, &late);
    assert(!protocol_is_tls(first) || (whole == first && streq(early.name, late.name)));
}

/* Only an allowed name gets an address. */
void fuzz_dns(Bytes input)
{
    Resolver resolver = {.network = shared_proxy()->policy.network, .events = &WRITTEN_EVENTS};
    uint8_t reply[DNS_MAX_BYTES];
    size_t length = resolver_answer(&resolver, input, reply);
    assert(length <= sizeof(reply) && (length == 0 || resolver_fail(input, reply) <= sizeof(reply)));
    VEC_EACH(name, &resolver.names)
        assert(bytes_has_suffix_nocase(bytes_from_string(*name), ".a.com") && !streq(*name, "no.a.com"));
    resolver_clear(&resolver);
}
