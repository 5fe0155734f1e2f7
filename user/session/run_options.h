/* The options of `run`, as the command line gives them. */
#pragma once

#include "os/account.h"
#include "os/process.h"
#include "policy/policy.h"

typedef enum {
    BACKEND_BEST, /* BPF too, where it can be had */
    BACKEND_BPF,
    BACKEND_NAMESPACES,
} Backend;

typedef struct {
    const PolicyOptions *policy; /* what the policy was made from */
    Account account;
    Backend backend;
    bool audit;
    char **arguments; /* the process's own, since any secret in them is overwritten */
    const char *events_path;
    Descriptors kept_fds;
    Strings variables; /* "NAME=value", for the session alone */
    Strings published; /* as --publish spells them */
} RunOptions;
