/* Detects a connection's protocol from its first bytes. */
#pragma once

#include "policy/domain.h"

typedef enum {
    DETECTED_INCOMPLETE,
    DETECTED_TLS,
    DETECTED_TLS_OTHER, /* its ALPN extension lists no HTTP version */
    DETECTED_HTTP,
    DETECTED_HTTP2,
    DETECTED_OTHER,
    DETECTED_MALFORMED, /* TLS, but the ClientHello cannot be parsed */
} DetectedProtocol;

static inline bool protocol_is_tls(DetectedProtocol protocol)
{
    return protocol == DETECTED_TLS || protocol == DETECTED_TLS_OTHER;
}

/* Sets *ret_name to the SNI or the Host header if `bytes` holds one, and else leaves it unchanged. */
DetectedProtocol protocol_detect(Bytes bytes, Host *ret_name);
