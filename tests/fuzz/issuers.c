/* The check for requests that issue a credential. */
#include "fuzz.h"
#include "proxy/http/http1_codec.h"
#include "proxy/http/issuance.h"
#include "proxy/http/request_path.h"

static void check_path_readings(Bytes target)
{
    AUTO(strings_clear) Strings paths = {};
    list_path_readings(target, &paths);
    assert(paths.len > 0);
    VEC_EACH(path, &paths) {
        AUTO(free) char *directory = xasprintf("%s/", *path);
        assert(**path == '/');
        assert(!strstr(*path, "//"));
        assert(!strstr(directory, "/./") && !strstr(directory, "/../"));
    }
}

/* The input is an HTTP/1.1 request head, followed by its body. */
void fuzz_issuers(Bytes input)
{
    Host host;
    Http1Parser parser;
    host_parse(bytes_from_string("127.0.0.1:443"), &host);
    check_path_readings(input);
    http1_init(&parser, HTTP_REQUEST);
    if (http1_next(&parser, &input) == HTTP1_HEAD) {
        AUTO(vec_free) PendingIssuers pending = {};
        AUTO(buffer_clear) Buffer body = {};
        buffer_add(&body, input);
        free(issuance_check_head(destination_get(shared_proxy(), &host), &parser.head,
                                 bytes_from_string("sts"), &pending));
        free(issuance_check_body(&pending, &parser.head, buffer_bytes(&body)));
    }
    http1_clear(&parser);
}
