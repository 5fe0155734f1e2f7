/* The types that proxy.h shares with the modules below it. */
#pragma once

#include "policy/credentials.h"

typedef struct Proxy Proxy;

/* The parts of a policy that the proxy reads. It borrows them, and never modifies them. */
typedef struct {
    const Network *network;
    const Credentials *credentials;
} ProxyPolicy;

typedef void (*AdmissionCallback)(void *context, bool is_admitted);
