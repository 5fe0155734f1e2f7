/* Which variables are withheld, which variables and files are masked, and which hosts receive them. */
#pragma once

#include "base/map.h"
#include "base/regex.h"
#include "policy/network.h"

/* injectIn: parts of a request in which a sentinel is swapped anywhere, not only as a credential. */
enum {
    INJECT_IN_HEADERS = 1,
    INJECT_IN_URL = 2,
    INJECT_IN_BODY = 4,
    INJECT_IN_FIELDS = 8, /* only in Destination.anywhere_in: some secret has injectFields */
};

typedef struct {
    DomainList hosts;
    bool default_hosts; /* also Network.default_inject */
    unsigned anywhere_in;
    Strings fields; /* injectFields */
} Injection;

typedef enum {
    NO_MATCH_DENY,
    NO_MATCH_ERROR,
    NO_MATCH_WARN,
} NoMatch;

/* Which part of a value is the secret. */
typedef struct {
    char *pattern;
    Regex *regex;
    bool jwt;
    Strings claims;
    size_t shortest_copy; /* maskDuplicates: the minimum length at which duplicates are masked too */
    NoMatch on_no_match;
} Extraction;

typedef struct {
    char *name; /* of a variable, or a file's absolute path */
    bool is_file;
    bool masked; /* if false, the variable is unset or the file is denied */
    Injection injection;
    Extraction extraction;
    SourceLocation source;
    size_t next_entry;     /* the index in Credentials.rules of the same file's next mask, or 0 */
    bool is_further_entry; /* an earlier rule names the same file */
} Credential;

/* The names of the variables that sign together. */
typedef struct {
    char *id, *key;
    char *token; /* NULL if the pair has no session token */
} AwsPair;

/* Signed requests that the proxy cannot sign again. */
typedef enum {
    SIGV4_STREAMING,
    SIGV4_PRESIGNED,
    SIGV4_ASYMMETRIC,
    SIGV4_FORMS,
} Sigv4Form;

extern const char *const SIGV4_FORM_KEYS[SIGV4_FORMS];

typedef struct {
    VEC(Credential) rules; /* one for each name, and for each further `extract` of a file */
    Map by_name;           /* the first rule of each name */
    Map allowed_variables; /* allowEnvVars; the group is whether the entry is the preset's */
    VEC(AwsPair) aws_pairs;
    bool passes[SIGV4_FORMS]; /* forward such a request unchanged; if false, refuse it */
} Credentials;

/* Adds every scope's `credentials` to the zeroed *credentials. Clear it after a failure too. */
int credentials_merge(const Settings *settings, const BaseDirectories *directories, const Network *network,
                      Credentials *credentials, Diagnostics *diagnostics);
void credentials_clear(Credentials *credentials);

/* Whether `name` is valid in credentials.envVars. */
bool is_valid_variable_name(const char *name);
/* Returns the rule for a variable's name or a file's absolute path, or NULL. */
Credential *credentials_find(const Credentials *credentials, bool is_file, Bytes name);
/* Returns the next mask of the same file as `rule`, or NULL. */
Credential *credentials_get_next_entry(const Credentials *credentials, const Credential *rule);
/* Returns the rule that takes the same secrets as `rule`, which can be of an earlier policy, or NULL. */
const Credential *credentials_find_equivalent(const Credentials *credentials, const Credential *rule);
/* Whether a trusted scope's allowEnvVars has `name`. */
bool credentials_allow_variable(const Credentials *credentials, Bytes name);
/* Whether the preset's allowEnvVars has `name`. Those only look like secrets, in the environment. */
bool credentials_list_harmless_variable(const Credentials *credentials, Bytes name);

static inline const Credential *credentials_find_variable(const Credentials *credentials, Bytes name)
{
    return credentials_find(credentials, false, name);
}

/* Appends the patterns of the hosts that receive the secret. Appends none without tlsTerminate. */
void injection_hosts(const Injection *injection, const Network *network, DomainList *into);
/* Whether one of those patterns matches `host`, so that the proxy terminates its connections. */
bool injection_matches(const Injection *injection, const Network *network, const Host *host);
/* Whether `host` gets the real value. A wildcard over a provider's whole domain, such as "*.amazonaws.com",
 * matches only the provider's own endpoints. */
bool injection_reaches(const Injection *injection, const Network *network, const Host *host);
/* Whether injectFields lists `name`, in any case. */
bool injection_lists_field(const Injection *injection, Bytes name);
void injection_clear(Injection *injection);
