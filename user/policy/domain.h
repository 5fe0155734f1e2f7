/* Hosts, and the patterns that match them. */
#pragma once

#include "base/bytes.h"
#include "os/address.h"
#include "policy/settings/source_location.h"

#define HOST_NAME_SIZE 256

/* `name` is canonical: lower case, with no trailing dot or brackets, and an address as inet_ntop() has it. */
typedef struct {
    char name[HOST_NAME_SIZE];
    uint16_t port; /* 0 when there is none */
    bool is_address;
    Address address;
} Host;

/* Parses "name", "name:port", an address, "[v6]" or "[v6]:port". Returns false for anything else. */
bool host_parse(Bytes text, Host *ret);
Host host_from_endpoint(const Endpoint *endpoint);
/* Returns "name:port", or "name" if the port is 0. The caller frees it. */
char *host_text(const Host *host);
bool host_is_localhost(const Host *host);

typedef enum {
    DOMAIN_EXACT,
    DOMAIN_BELOW, /* "*.name" */
    DOMAIN_ANY,   /* "*" */
} DomainKind;

typedef struct {
    DomainKind kind;
    Host host;
    SourceLocation source;
} DomainRule;

typedef VEC(DomainRule) DomainList;

/* Returns NULL and sets *ret, or returns a static error message. */
const char *domain_rule_parse(const char *text, SourceLocation source, DomainRule *ret);
/* Returns the pattern as settings write it. The caller frees it. */
char *domain_rule_format(const DomainRule *rule);

/* A port of 0, on either side, matches every port. */
bool domain_rule_matches(const DomainRule *rule, const Host *host);
/* Whether every host that `narrow` matches is matched by `wide`, on some port. */
bool domain_rule_covers(const DomainRule *wide, const DomainRule *narrow);
/* Returns the first rule that matches `host`, or NULL. */
const DomainRule *domain_list_match(const DomainList *list, const Host *host);
