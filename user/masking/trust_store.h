/* Makes the session's tools trust its CA, in addition to the roots that each would have trusted anyway. */
#pragma once

#include "policy/policy.h"

/* The bundle with the system's roots and the CA. */
#define TRUST_FIRST_BUNDLE "roots-0.pem"

typedef struct {
    /* The caller sets the first four. */
    const char *directory;              /* where the session finds the files */
    int root_fd;                        /* a container's root directory, or -1 for this process's own */
    const BaseDirectories *directories; /* for the tools' settings; used only by trust_plan() */
    char **environment;                 /* the original one, or nullptr; used only by trust_plan() */
    VEC(Strings) bundles;               /* for each, the files of roots that go into it */
    const char *system_roots;           /* the file that tools read if they follow no variable, or nullptr */
    char *keystore;                     /* the one that Java would use, or nullptr */
    Strings java_roots;                 /* files of roots to add to it */
} TrustPlan;

/* Returns the system's file of roots below `root_fd`, which is -1 for "/", or nullptr if there is none. */
const char *trust_find_system_roots(int root_fd);
/* Completes *plan, and sets the tools' variables in `environment`. */
void trust_plan(TrustPlan *plan, Strings *environment);
/* Writes the planned files into `directory`, with the CA's `certificate`. Does nothing for a zeroed plan. */
int trust_write(const TrustPlan *plan, const Network *network, Bytes certificate, int directory,
                Diagnostics *diagnostics);
