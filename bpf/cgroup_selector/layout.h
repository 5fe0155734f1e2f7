/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What bpf/cgroup_selector and user/loader/cgroup_selector.c share. */
#pragma once

#include "bpf/include/layout.h"

#define MAX_SELECTORS (1 << 16)

/* One name of a rule's cgroup glob. Each rule's are listed from the top down. */
struct selector {
    __u64 rule;  /* its key in `sessions` */
    __u32 depth; /* how many names the glob has */
    __u32 below; /* and how many of them follow this one */
    struct glob_token tokens[GLOB_MAX_TOKENS];
};
