/* Finds which AWS action or GraphQL mutation a request asks for. Servers parse leniently, so the search errs
 * toward finding a name: a body that is not well-formed JSON or a well-formed form is searched whole. */
#pragma once

#include "base/json.h"
#include "proxy/http/message.h"

/* Whether the body can be searched as it is sent: not compressed, and in an ASCII-compatible charset. */
bool is_body_searchable(const HttpHeaders *head);

/* Both return the first of `names`, a JSON array of strings, that the request names, or NULL. `body` is the
 * whole body, followed by a NUL. */
const char *find_aws_action(const HttpHeaders *head, Bytes body, const cJSON *names);
const char *find_graphql_mutation(const HttpHeaders *head, Bytes body, const cJSON *names);

/* Appends the letters and digits of the percent-decoded `name` of a query or form field to *out. */
void fold_field_name(Bytes name, Buffer *out);
