/* Distinguishes a cloud provider's service endpoints from the names that it gives to customers' servers under
 * the same domain. policy/provider-hosts.json has patterns for the former. */
#pragma once

#include "policy/domain.h"

/* Whether `name` is such a shared domain itself, as "amazonaws.com" is. */
bool is_provider_domain(const char *name);

/* If `host` is the provider's own endpoint, returns the labels before its domain, such as "sts.us-east-1",
 * pointing into *host. Returns an empty value for every other host. */
Bytes get_provider_endpoint(const Host *host);
