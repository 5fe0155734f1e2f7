/* The session's network: a loopback device, and a DNS socket that the supervisor serves. */
#pragma once

#include "sandbox/spec.h"

/* Creates and enters new network and IPC namespaces. The caller owns *ret_resolver, a bound UDP socket. */
int network_namespace_enter(const SandboxSpec *spec, int *ret_resolver);

/* Adds overrides for resolv.conf and hosts, so that every name goes to that resolver. */
void network_namespace_add_synthetic_addresses(const SandboxSpec *spec);
