/* Maps the endpoint that a session connects to onto an allowed destination. */
#pragma once

#include "proxy/destination.h"

typedef struct {
    Endpoint endpoint;
    /* The SNI or Host header, or an empty name. An attached session can find an address without the proxy's
     * resolver, and then only this names the host. The proxy resolves that name itself. */
    Host requested_host;
    bool is_provisional; /* it will be repeated with `requested_host`, so a denial is not reported */
    Destination **ret_destination; /* if not NULL, receives the destination, or NULL for a denial */
} AdmissionRequest;

/* Decides every admission. Calls `callback` exactly once, either before returning or later from the loop.
 * `request` need not outlive the call. */
void access_check_request(Proxy *proxy, const AdmissionRequest *request, AdmissionCallback callback,
                          void *context);

/* Whether AdmissionRequest.requested_host can change the decision for `endpoint`. */
bool access_check_needs_hostname(const Proxy *proxy, const Endpoint *endpoint);
