/* TLS settings toward the session and toward hosts. Each context is made on first use, to keep it out of
 * start-up. */
#pragma once

#include <openssl/ssl.h>

#include "proxy/transport/certificate_authority.h"

typedef struct {
    SSL_CTX *toward_session, *toward_hosts;
    bool bundle_loaded;
} TlsContexts;

typedef enum {
    PROTOCOL_NONE,
    PROTOCOL_HTTP1,
    PROTOCOL_HTTP2,
} Protocol;

/* Part of OpenSSL's error message when the peer supports none of the ALPN protocols. */
#define TLS_NO_PROTOCOL "no application protocol"

/* Both return a new connection for stream_start_tls(). */
SSL *tls_accept(TlsContexts *contexts, const Leaf *leaf);
/* The handshake fails unless the peer proves to be `host`. */
SSL *tls_connect(TlsContexts *contexts, const Host *host, Protocol newest);
/* Returns the protocol that ALPN has selected. */
Protocol tls_protocol(const SSL *tls);

/* The file and directories of the roots that upstream certificates are verified against. */
const char *tls_roots_file(void);
const char *tls_roots_directories(void);
