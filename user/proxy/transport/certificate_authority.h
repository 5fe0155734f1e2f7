/* The session's certificate authority. A generated one keeps its key in memory only, and its name
 * constraints permit only the hosts that receive a secret. It is never freed. */
#pragma once

#include <openssl/x509.h>

#include "policy/domain.h"

typedef struct Authority Authority;

/* Generates a CA that can certify only `hosts`. Returns 0 or -EPROTO. */
int authority_new(const DomainList *hosts, Authority **ret);
/* Loads the user's own CA from the PEM files at the paths `certificate` and `key`. */
int authority_load(const char *certificate, const char *key, Diagnostics *diagnostics, Authority **ret);

/* Appends the CA's certificate as PEM, with any others from its file. */
void authority_certificate(const Authority *authority, Buffer *into);

typedef struct {
    X509 *certificate;
    EVP_PKEY *key; /* owned by the authority, as is `chain` */
    STACK_OF(X509) * chain;
} Leaf;

/* Issues a server certificate for `host`. Returns 0 or -EPROTO. */
int authority_issue(Authority *authority, const Host *host, Leaf *ret);
