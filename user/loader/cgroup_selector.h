/* A pinned program that binds a rule's policy to each new cgroup that the rule's glob matches. */
#pragma once

#include "bpf/cgroup_selector/layout.h"
#include "loader/pins.h"
#include "policy/paths/glob.h"

typedef VEC(struct selector) Selectors;

/* Appends the selectors of the rule with the ID `rule`. `globs` has one for each path component. */
void selectors_add(Selectors *selectors, uint64_t rule, const Glob *globs, size_t count);
/* Replaces the program without a gap. `top` is the ID of the cgroup that the paths start from. */
int cgroup_selector_set(const Pins *pins, uint64_t top, const Selectors *selectors, Diagnostics *diagnostics);
void cgroup_selector_remove(void);
