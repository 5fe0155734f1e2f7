/* The API endpoints that return a new credential: policy/issuers.json, compiled on first use.
 *
 * An entry of that table has these keys, and matches a request that meets every condition it states:
 *
 *   name            what credentials.allowIssuers calls it; entries can share one
 *   kind            "lasting" or "short-lived"
 *   awsSigningName  the service in the request's AWS signature, unless awsHosts matches
 *   awsHosts        patterns for the labels before AWS's domain, for actions that need no signature
 *   routes          "METHOD PATH", or "METHOD PATH?PARAMETER", as patterns of policy/wildcard.h
 *   actions         AWS actions
 *   mutations       GraphQL mutations */
#pragma once

#include "base/regex.h"
#include "policy/settings/settings.h"

#define ALLOW_ISSUERS_KEY "credentials.allowIssuers"

typedef struct {
    const char *name, *kind;
    const char *aws_signing_name; /* this and the members below are NULL when the entry omits them */
    const Regex *aws_hosts;
    /* Matches "METHOD &NAME&NAME& PATH": the method, or "*" for any; the names of the query's parameters;
     * and the decoded path. */
    const Regex *routes;
    const cJSON *actions, *mutations;
} Issuer;

typedef VEC(Issuer) IssuerList;

/* Thread-safe. The result is valid until the process exits. */
const IssuerList *get_issuers(void);

/* A prefilter: true for each decoded path that a route outside AWS matches, with few false positives. */
bool issuers_may_match_path(const char *path);

/* Appends the names in the highest trusted scope's allowIssuers to *allowed. An unknown name is an error. */
int issuers_merge_allowed(const Settings *settings, Strings *allowed, Diagnostics *diagnostics);

bool issuer_is_allowed(const Issuer *issuer, const Strings *allowed);
