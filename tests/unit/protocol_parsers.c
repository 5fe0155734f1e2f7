/* The parsers that read what a session sends. */
#include <openssl/ssl.h>

#include "fixture.h"
#include "proxy/dns/resolver.h"
#include "proxy/http/http1_codec.h"
#include "proxy/protocol_detect.h"

POLICY_SUITE(protocol_parsers);

/* Parses in pieces of `step` bytes, and writes what it understood. */
static char *parse_and_serialize(llhttp_type_t type, const char *text, size_t step)
{
    Http1Parser parser;
    Buffer out = {};
    Http1Event event = HTTP1_MORE;
    http1_init(&parser, type);
    for (Bytes rest = bytes_from_string(text); rest.len > 0 && event != HTTP1_ERROR;) {
        Bytes piece = bytes_truncate(rest, size_min(step, rest.len));
        rest = bytes_skip(rest, piece.len);
        while (event != HTTP1_ERROR && (event = http1_next(&parser, &piece)) != HTTP1_MORE) {
            if (event == HTTP1_HEAD)
                http1_write_head(&parser.head, false, NULL, &out);
            else
                buffer_add(&out, event == HTTP1_BODY
                                     ? parser.body
                                     : bytes_from_string(event == HTTP1_END ? "<end>" : "<error>"));
        }
    }
    http1_clear(&parser);
    return buffer_take(&out);
}

Test(protocol_parsers, http_parses_the_same_however_it_is_split)
{
    static const char TEXT[] = "POST /a?b HTTP/1.1\r\nHost:  h \r\nEmpty:\r\nConnection: "
                               "keep-alive\r\nTransfer-Encoding: chunked\r\n\r\n"
                               "3\r\nabc\r\n2;x=y\r\nde\r\n0\r\nT: v\r\n\r\nGET / HTTP/1.1\r\n\r\n";
    for (size_t step = 1; step < sizeof(TEXT); step++) {
        AUTO(free) char *out = parse_and_serialize(HTTP_REQUEST, TEXT, step);
        cr_assert_str_eq(
            out, "POST /a?b HTTP/1.1\r\nHost: h\r\nEmpty: \r\n\r\nabcde<end>GET / HTTP/1.1\r\n\r\n<end>");
    }
}

Test(protocol_parsers, ambiguous_http_is_refused_however_it_is_split)
{
    static const char *const FIELDS[] = {
        "A: b\rC: d",
        "A: b\nC: d",
        "A : b",
        "A: \x01",
        "Content-Length: 1, 1",
        "Content-Length: +1",
        "Transfer-Encoding: chunked\r\nContent-Length: 0",
        "Transfer-Encoding: gzip, chunked",
    };
    ARRAY_EACH(field, FIELDS) {
        AUTO(free) char *text = xasprintf("POST / HTTP/1.1\r\n%s\r\n\r\n", *field);
        for (size_t step = 1; step <= strlen(text); step++) {
            AUTO(free) char *out = parse_and_serialize(HTTP_REQUEST, text, step);
            cr_assert_str_eq(out, "<error>", "%s", *field);
        }
    }
}

Test(protocol_parsers, some_responses_have_no_body_whatever_they_say)
{
    AUTO(free)
    char *out = parse_and_serialize(HTTP_RESPONSE, "HTTP/1.1 304 Same\r\nContent-Length: 5\r\n\r\n", 100);
    cr_assert_str_eq(out, "HTTP/1.1 304 Same\r\nContent-Length: 5\r\n\r\n<end>");
}

Test(protocol_parsers, a_real_hello_gives_its_server_name_only_once_it_is_whole)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL *tls = SSL_new(context);
    char name[] = "API.example.com", *data;
    SSL_set_bio(tls, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_tlsext_host_name(tls, name);
    SSL_connect(tls);
    size_t length = (size_t)BIO_get_mem_data(SSL_get_wbio(tls), &data);

    Host host;
    for (size_t part = 0; part < length; part++)
        cr_assert_eq(protocol_detect((Bytes){data, part}, &host), DETECTED_INCOMPLETE);
    cr_assert_eq(protocol_detect((Bytes){data, length}, &host), DETECTED_TLS);
    cr_assert_str_eq(host.name, "api.example.com");
    cr_assert_eq(protocol_detect(bytes_from_string("GET / "), &host), DETECTED_HTTP);
    cr_assert_eq(protocol_detect(bytes_from_string("SSH-2.0"), &host), DETECTED_OTHER);
    SSL_free(tls);
    SSL_CTX_free(context);
}

static void count_event(void *count, const Event *event)
{
    *(int *)count += streq(event->action, "deny");
}

Test(protocol_parsers, the_resolver_answers_allowed_names_only)
{
#define QUERY(name) (Bytes){"id\1\0\0\1\0\0\0\0\0\0" name "\0\0\1\0\1", 17 + sizeof(name) - 1}
    given(SCOPE_USER, "'network': {'allowedDomains': ['a.com']}");
    int refusals = 0;
    Resolver resolver = {.network = &loaded()->network,
                         .events = &(EventSink){count_event, &refusals, false}};
    uint8_t reply[DNS_MAX_BYTES];
    size_t length = resolver_answer(&resolver, QUERY("\1A\3com"), reply);
    uint32_t answer;
    memcpy(&answer, reply + length - sizeof(answer), sizeof(answer));
    Address address = address_from_v4(ntohl(answer));
    cr_assert_str_eq(resolver_name(&resolver, &address), "a.com");

    resolver_answer(&resolver, QUERY("\1b\3com"), reply);
    cr_assert((reply[3] & 15) == 3 && reply[7] == 0 && refusals == 1);
    resolver_answer(&resolver, QUERY("\77a\3com"), reply);
    cr_assert_eq(reply[3] & 15, 1);
    resolver_clear(&resolver);
}
