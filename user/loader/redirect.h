/* The socket programs that redirect one cgroup's traffic to its supervisor. */
#pragma once

#include "bpf/redirect/layout.h"
#include "os/address.h"
#include "os/cgroup.h"

typedef struct Redirect Redirect;

int redirect_load(Diagnostics *diagnostics, Redirect **ret);
/* Pins them under `name`, which pin_remove() takes. The caller holds the pin lock. */
int redirect_attach(Redirect *redirect, const Cgroup *cgroup, const char *name, Diagnostics *diagnostics);
void redirect_free(Redirect *redirect);
DEFINE_AUTO(Redirect *, redirect_free)

/* These two also work in a forked child that has no descriptors and no privileges. */
struct redirect_config *redirect_config(const Redirect *redirect);
/* Finds the original destination of the connection from `source`. Returns false if it was not redirected. */
bool redirect_take(Redirect *redirect, const Endpoint *source, Endpoint *ret);
