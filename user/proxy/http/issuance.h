/* Refuses a request that would make an inject host return a new credential, which the scrubber would not
 * recognise. policy/issuers.h has the endpoints. */
#pragma once

#include "policy/issuers.h"
#include "proxy/destination.h"
#include "proxy/http/message.h"

/* The issuers for which the request's action or mutation still has to be checked. The caller frees
 * `items`. */
typedef VEC(const Issuer *) PendingIssuers;

/* Both return NULL, or the cause of a refusal, which the caller frees.
 *
 * `aws_signing_name` is the service that the proxy signs the request for, or empty. If
 * issuance_check_head() adds to *pending, no part of the request may be sent before issuance_check_body()
 * has seen the whole body, which must be followed by a NUL. */
char *issuance_check_head(const Destination *destination, const HttpHeaders *head, Bytes aws_signing_name,
                          PendingIssuers *pending);
char *issuance_check_body(const PendingIssuers *pending, const HttpHeaders *head, Bytes body);
