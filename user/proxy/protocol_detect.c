#include "proxy/protocol_detect.h"

#define HELLO_MAX_BYTES (64 * KIB)
#define RECORD_HANDSHAKE 22
#define CLIENT_HELLO 1
#define EXTENSION_SERVER_NAME 0
#define EXTENSION_ALPN 16

static bool read_bytes(Bytes *rest, size_t length, Bytes *ret)
{
    if (rest->len < length)
        return false;
    *ret = bytes_truncate(*rest, length);
    *rest = bytes_skip(*rest, length);
    return true;
}

/* Reads a big-endian length of `width` bytes, and then that many bytes. */
static bool read_length_prefixed(Bytes *rest, size_t width, Bytes *ret)
{
    Bytes prefix;
    return read_bytes(rest, width, &prefix) && read_bytes(rest, bytes_read_be(prefix), ret);
}

static bool offers_http(Bytes content)
{
    Bytes list = {"", 0}, name;
    for (read_length_prefixed(&content, 2, &list); read_length_prefixed(&list, 1, &name);)
        if (bytes_equal_nocase(name, "h2") || bytes_has_prefix_nocase(name, "http/1."))
            return true;
    return false;
}

static DetectedProtocol read_hello(Bytes hello, Host *ret_name)
{
    Bytes skipped, extensions = {"", 0};
    /* The version and random, the session, the cipher suites, the compression methods. */
    if (!read_bytes(&hello, 34, &skipped) || !read_length_prefixed(&hello, 1, &skipped) ||
        !read_length_prefixed(&hello, 2, &skipped) || !read_length_prefixed(&hello, 1, &skipped) ||
        (hello.len > 0 && !read_length_prefixed(&hello, 2, &extensions)))
        return DETECTED_MALFORMED;

    Host host = {};
    DetectedProtocol protocol = DETECTED_TLS;
    while (extensions.len > 0) {
        Bytes type, content, list, name;
        if (!read_bytes(&extensions, 2, &type) || !read_length_prefixed(&extensions, 2, &content))
            return DETECTED_MALFORMED;
        if (bytes_read_be(type) == EXTENSION_ALPN && !offers_http(content))
            protocol = DETECTED_TLS_OTHER;
        if (bytes_read_be(type) == EXTENSION_SERVER_NAME &&
            (host.name[0] || !read_length_prefixed(&content, 2, &list) || !read_bytes(&list, 1, &skipped) ||
             !read_length_prefixed(&list, 2, &name) || list.len > 0 || !host_parse(name, &host)))
            return DETECTED_MALFORMED;
    }
    *ret_name = host;
    return protocol;
}

static DetectedProtocol read_http(Bytes rest, Host *ret_name)
{
    while (rest.len > 0) {
        Bytes value = bytes_split_next(&rest, '\n');
        if (bytes_equal_nocase(bytes_split_next(&value, ':'), "Host") && rest.len > 0 &&
            host_parse(bytes_trim(value), ret_name))
            break;
    }
    return DETECTED_HTTP;
}

static DetectedProtocol read_tls(Bytes bytes, Host *ret_name)
{
    AUTO(buffer_clear) Buffer handshake = {};
    for (Bytes rest = bytes, header, fragment; read_bytes(&rest, 3, &header);) {
        if (header.data[0] != RECORD_HANDSHAKE)
            return DETECTED_MALFORMED;
        if (!read_length_prefixed(&rest, 2, &fragment))
            break;
        buffer_add(&handshake, fragment);
        Bytes message = buffer_bytes(&handshake), type, hello;
        if (read_bytes(&message, 1, &type) && read_length_prefixed(&message, 3, &hello))
            return type.data[0] == CLIENT_HELLO ? read_hello(hello, ret_name) : DETECTED_MALFORMED;
    }
    return bytes.len < HELLO_MAX_BYTES ? DETECTED_INCOMPLETE : DETECTED_MALFORMED;
}

DetectedProtocol protocol_detect(Bytes bytes, Host *ret_name)
{
    if (bytes.len == 0)
        return DETECTED_INCOMPLETE;
    if (bytes.data[0] == RECORD_HANDSHAKE && (bytes.len == 1 || bytes.data[1] == 3))
        return read_tls(bytes, ret_name);

    static const char *const METHOD_PREFIXES[] = {"GET ",    "HEAD ",    "POST ",  "PUT ",     "PATCH ",
                                                  "DELETE ", "OPTIONS ", "TRACE ", "CONNECT ", "PROPFIND "};
    ARRAY_EACH(start, METHOD_PREFIXES) {
        Bytes method = bytes_from_string(*start);
        if (bytes_has_prefix(method, bytes))
            return DETECTED_INCOMPLETE;
        /* Redis has a GET too, of a key. */
        if (bytes_has_prefix(bytes, method) &&
            (bytes.data[method.len] == '/' || bytes_contain(bytes, bytes_from_string(" HTTP/1."))))
            return read_http(bytes, ret_name);
    }
    return bytes_has_prefix(bytes, bytes_from_string("PRI * HTTP/2")) ? DETECTED_HTTP2 : DETECTED_OTHER;
}
