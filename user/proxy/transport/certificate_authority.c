#include "proxy/transport/certificate_authority.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include "base/text.h"
#include "os/file.h"

#define DAY (24L * 60 * 60)

struct Authority {
    EVP_PKEY *key, *leaf_key;
    X509 *certificate;
    STACK_OF(X509) * chain; /* every certificate in the file of a loaded CA; NULL for a generated one */
};

DEFINE_AUTO(X509 *, X509_free)
DEFINE_AUTO(X509_EXTENSION *, X509_EXTENSION_free)
DEFINE_AUTO(BIO *, BIO_free_all)

static void authority_free(Authority *authority)
{
    EVP_PKEY_free(authority->key);
    EVP_PKEY_free(authority->leaf_key);
    X509_free(authority->certificate);
    sk_X509_pop_free(authority->chain, X509_free);
    free(authority);
}
DEFINE_AUTO(Authority *, authority_free)

typedef struct {
    int nid;
    const char *value;
} Extension;

static bool add_extension(X509 *certificate, X509 *issuer, Extension requested)
{
    X509V3_CTX context;
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    AUTO(X509_EXTENSION_free)
    X509_EXTENSION *extension = X509V3_EXT_nconf_nid(NULL, &context, requested.nid, requested.value);
    return extension && X509_add_ext(certificate, extension, -1);
}

/* X509_set_pubkey() would first set up all of OpenSSL's encoders and decoders, which delays each start by 2
 * ms. Without them, the certificate can be written out and can issue others, but cannot serve TLS. */
static bool set_plain_key(X509 *certificate, EVP_PKEY *key)
{
    unsigned char *point = NULL;
    size_t length = EVP_PKEY_get1_encoded_public_key(key, &point);
    return length > 0 &&
           X509_PUBKEY_set0_param(X509_get_X509_PUBKEY(certificate), OBJ_nid2obj(NID_X9_62_id_ecPublicKey),
                                  V_ASN1_OBJECT, OBJ_nid2obj(NID_X9_62_prime256v1), point, (int)length);
}

/* Makes the authority's own certificate when it has none yet. `extensions` ends with an empty one. */
static int sign_certificate(const Authority *authority, EVP_PKEY *key, const char *name,
                            const Extension *extensions, X509 **ret)
{
    AUTO(X509_free) X509 *certificate = check_alloc(X509_new());
    X509 *issuer = authority->certificate ? authority->certificate : certificate;
    uint64_t serial;
    arc4random_buf(&serial, sizeof(serial));
    bool is_built =
        X509_set_version(certificate, X509_VERSION_3) &&
        ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) &&
        X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY) &&
        X509_gmtime_adj(X509_getm_notAfter(certificate), 365 * DAY) &&
        X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName, MBSTRING_ASC,
                                   (const unsigned char *)name, -1, -1, 0) &&
        X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
        (issuer == certificate ? set_plain_key(certificate, key) : X509_set_pubkey(certificate, key));
    for (; is_built && extensions->value; extensions++)
        is_built = add_extension(certificate, issuer, *extensions);
    if (!is_built || !X509_sign(certificate, authority->key, NULL))
        return -EPROTO;
    *ret = TAKE(certificate);
    return 0;
}

/* A kind of name that is not listed at all is unconstrained, so each kind is always listed. */
static char *format_name_constraints(const DomainList *hosts)
{
    Buffer text = {};
    bool names = false, addresses = false;
    buffer_add_text(&text, "critical");
    VEC_EACH(rule, hosts) {
        const Host *host = &rule->host;
        if (host->is_address)
            buffer_format(&text, ",permitted;IP:%s/%s", host->name,
                          strchr(host->name, ':') ? "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff"
                                                  : "255.255.255.255");
        else
            buffer_format(&text, ",permitted;DNS:%s", host->name);
        names |= !host->is_address;
        addresses |= host->is_address;
    }
    if (!names)
        buffer_add_text(&text, ",permitted;DNS:invalid");
    if (!addresses)
        buffer_add_text(&text, ",excluded;IP:0.0.0.0/0.0.0.0,excluded;IP:::/::");
    return buffer_take(&text);
}

int authority_new(const DomainList *hosts, Authority **ret)
{
    /* The default generator would first set up every cipher. OpenSSL's config can still name another. */
    (void)RAND_set_DRBG_type(NULL, "HASH-DRBG", NULL, NULL, "SHA256");
    ERR_clear_error();
    AUTO(authority_free) Authority *authority = NEW(Authority);
    authority->key = EVP_EC_gen("P-256");
    if (!authority->key)
        return -EPROTO;
    AUTO(free) char *constraints = format_name_constraints(hosts);
    AUTO(free) char *name = xasprintf("credguard session %08x", arc4random());
    const Extension extensions[] = {
        {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
        {NID_key_usage, "critical,keyCertSign,cRLSign"},
        {NID_subject_key_identifier, "hash"},
        {NID_name_constraints, constraints},
        {},
    };
    TRY(sign_certificate(authority, authority->key, name, extensions, &authority->certificate));
    *ret = TAKE(authority);
    return 0;
}

static int load_pem(const char *path, const char *setting, Diagnostics *diagnostics, BIO **ret)
{
    AUTO(buffer_clear) Buffer text = {.sensitive = true};
    TRY_OR(diagnostics, file_read(path, MIB, &text), "cannot read %s (%s)", path, setting);
    Bytes pem = without_byte_order_mark(buffer_bytes(&text));
    *ret = check_alloc(BIO_new(BIO_s_secmem()));
    BIO_write(*ret, pem.data, (int)pem.len);
    return 0;
}

int authority_load(const char *certificate, const char *key, Diagnostics *diagnostics, Authority **ret)
{
    AUTO(authority_free) Authority *authority = NEW(Authority);
    AUTO(BIO_free_all) BIO *certificates = NULL;
    AUTO(BIO_free_all) BIO *private = NULL;
    TRY(load_pem(certificate, "caCertPath", diagnostics, &certificates));
    TRY(load_pem(key, "caKeyPath", diagnostics, &private));
    char no_password[] = "";
    authority->key = PEM_read_bio_PrivateKey(private, NULL, NULL, no_password);
    authority->chain = check_alloc(sk_X509_new_null());
    for (X509 *next; (next = PEM_read_bio_X509(certificates, NULL, NULL, no_password));) {
        sk_X509_push(authority->chain, next);
        if (!authority->certificate && authority->key && X509_check_private_key(next, authority->key) &&
            X509_up_ref(next))
            authority->certificate = next;
    }
    ERR_clear_error();
    if (!authority->key)
        return diagnostics_set_error(diagnostics, -EINVAL, "%s (caKeyPath) is no PEM key, or has a password",
                                     key);
    if (!authority->certificate)
        return diagnostics_set_error(diagnostics, -EINVAL,
                                     "%s (caCertPath) has no PEM certificate for the key in %s", certificate,
                                     key);
    if (!X509_check_ca(authority->certificate) ||
        X509_cmp_current_time(X509_get0_notAfter(authority->certificate)) < 0)
        return diagnostics_set_error(
            diagnostics, -EINVAL, "%s (caCertPath) is not a CA's certificate, or has expired", certificate);
    *ret = TAKE(authority);
    return 0;
}

void authority_certificate(const Authority *authority, Buffer *into)
{
    AUTO(BIO_free_all) BIO *memory = check_alloc(BIO_new(BIO_s_mem()));
    char *text;
    for (int i = 0; i < (authority->chain ? sk_X509_num(authority->chain) : 1); i++)
        if (!PEM_write_bio_X509(memory, authority->chain ? sk_X509_value(authority->chain, i)
                                                         : authority->certificate))
            out_of_memory();
    long length = BIO_get_mem_data(memory, &text);
    buffer_add(into, (Bytes){text, (size_t)length});
}

int authority_issue(Authority *authority, const Host *host, Leaf *ret)
{
    if (!authority->leaf_key)
        authority->leaf_key = EVP_EC_gen("P-256");
    if (!authority->leaf_key)
        return -EPROTO;
    AUTO(free) char *name = xasprintf("%s:%s", host->is_address ? "IP" : "DNS", host->name);
    const Extension extensions[] = {
        {NID_basic_constraints, "critical,CA:FALSE"},
        {NID_key_usage, "critical,digitalSignature"},
        {NID_ext_key_usage, "serverAuth"},
        {NID_subject_key_identifier, "hash"},
        {NID_authority_key_identifier, "keyid,issuer"},
        {NID_subject_alt_name, name},
        {},
    };
    TRY(sign_certificate(authority, authority->leaf_key, "credguard proxy", extensions, &ret->certificate));
    ret->key = authority->leaf_key;
    ret->chain = authority->chain;
    return 0;
}
