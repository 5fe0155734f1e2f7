#include "proxy/transport/tls.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#define HTTP1_NAME "\x08http/1.1"
static const unsigned char PROTOCOLS[] = "\x02h2" HTTP1_NAME;

DEFINE_AUTO(X509_STORE_CTX *, X509_STORE_CTX_free)

const char *tls_roots_file(void)
{
    const char *file = getenv(X509_get_default_cert_file_env());
    return file && *file ? file : X509_get_default_cert_file();
}

const char *tls_roots_directories(void)
{
    const char *directories = getenv(X509_get_default_cert_dir_env());
    return directories && *directories ? directories : X509_get_default_cert_dir();
}

static SSL_CTX *context_new(const SSL_METHOD *method)
{
    SSL_CTX *context = check_alloc(SSL_CTX_new(method));
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    /* AES-128 first: it is the cheapest where the processor has AES instructions. */
    SSL_CTX_set_ciphersuites(context,
                             "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256");
    return context;
}

static int choose_protocol(SSL *, const unsigned char **chosen, unsigned char *chosen_length,
                           const unsigned char *offered, unsigned offered_length, void *)
{
    int found = SSL_select_next_proto((unsigned char **)chosen, chosen_length, PROTOCOLS,
                                      sizeof(PROTOCOLS) - 1, offered, offered_length);
    return found == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

/* Some systems make clients open with P-384, which costs ten times as much. On loopback, it is cheaper to
 * request a faster group with HelloRetryRequest. */
static int choose_group(SSL *tls, int *, void *)
{
    constexpr unsigned P_256 = 23;
    constexpr unsigned X25519 = 29;
    const unsigned char *groups;
    size_t length = 0;
    SSL_client_hello_get0_ext(tls, TLSEXT_TYPE_supported_groups, &groups, &length);
    bool has_fast_group = false;
    for (size_t offset = 2; offset + 1 < length; offset += 2)
        has_fast_group |=
            groups[offset] == 0 && (groups[offset + 1] == P_256 || groups[offset + 1] == X25519);
    if (has_fast_group)
        SSL_set1_groups(tls, ((int[]){NID_X25519, NID_X9_62_prime256v1}), 2);
    return SSL_CLIENT_HELLO_SUCCESS;
}

SSL *tls_accept(TlsContexts *contexts, const Leaf *leaf)
{
    if (!contexts->toward_session) {
        SSL_CTX *context = contexts->toward_session = context_new(TLS_server_method());
        SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_NO_TICKET);
        SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN);
        SSL_CTX_set_security_level(context, 0); /* the client decides whether a user's CA is strong enough */
        SSL_CTX_set_num_tickets(context, 0);
        SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
        SSL_CTX_set_client_hello_cb(context, choose_group, NULL);
        SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
    }
    SSL *tls = check_alloc(SSL_new(contexts->toward_session));
    if (!SSL_use_cert_and_key(tls, leaf->certificate, leaf->key, leaf->chain, 1))
        out_of_memory();
    SSL_set_accept_state(tls);
    return tls;
}

/* Parsing the bundle takes tens of milliseconds, and the hashed directory, which is read one root at
 * a time, nearly always holds the same. So the bundle is loaded only for a chain that needs it. */
static int verify_chain(X509_STORE_CTX *check, void *argument)
{
    TlsContexts *contexts = argument;
    if (X509_verify_cert(check) > 0)
        return 1;
    if (contexts->bundle_loaded)
        return 0;

    X509_STORE *store = X509_STORE_CTX_get0_store(check);
    AUTO(X509_STORE_CTX_free) X509_STORE_CTX *retry = check_alloc(X509_STORE_CTX_new());
    contexts->bundle_loaded =
        X509_STORE_load_file(store, tls_roots_file()); /* retried if it fails, as with EMFILE */
    bool ready = contexts->bundle_loaded &&
                 X509_STORE_CTX_init(retry, store, X509_STORE_CTX_get0_cert(check),
                                     X509_STORE_CTX_get0_untrusted(check)) &&
                 X509_VERIFY_PARAM_set1(X509_STORE_CTX_get0_param(retry), X509_STORE_CTX_get0_param(check));
    bool verified = ready && X509_verify_cert(retry) > 0;
    if (verified || (ready && X509_STORE_CTX_get_error(retry) != X509_V_OK))
        X509_STORE_CTX_set_error(check, X509_STORE_CTX_get_error(retry));
    ERR_clear_error();
    return verified;
}

SSL *tls_connect(TlsContexts *contexts, const Host *host, Protocol newest)
{
    if (!contexts->toward_hosts) {
        SSL_CTX *context = contexts->toward_hosts = context_new(TLS_client_method());
        SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
        SSL_CTX_set_cert_verify_callback(context, verify_chain, contexts);
        if (!SSL_CTX_load_verify_dir(context, tls_roots_directories()))
            out_of_memory();
    }
    SSL *tls = check_alloc(SSL_new(contexts->toward_hosts));
    X509_VERIFY_PARAM *checks = SSL_get0_param(tls);
    X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    bool named = host->is_address ? X509_VERIFY_PARAM_set1_ip_asc(checks, host->name)
                                  : X509_VERIFY_PARAM_set1_host(checks, host->name, 0) &&
                                        SSL_set_tlsext_host_name(tls, host->name);
    const char *offer = newest == PROTOCOL_HTTP2 ? (const char *)PROTOCOLS : HTTP1_NAME;
    if (!named || SSL_set_alpn_protos(tls, (const unsigned char *)offer, (unsigned)strlen(offer)) != 0)
        out_of_memory();
    SSL_set_connect_state(tls);
    return tls;
}

Protocol tls_protocol(const SSL *tls)
{
    const unsigned char *name;
    unsigned length;
    SSL_get0_alpn_selected(tls, &name, &length);
    if (length == 0)
        return PROTOCOL_NONE;
    return length == strlen("h2") ? PROTOCOL_HTTP2 : PROTOCOL_HTTP1;
}
