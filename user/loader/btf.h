/* Lookups in the running kernel's BTF. */
#pragma once

#include <bpf/btf.h>

#include "base/macro.h"

DEFINE_AUTO(struct btf *, btf__free)

/* Returns the number of a function's parameters, or -ENOENT. */
int btf_types_parameter_count(const struct btf *btf, const char *function);

/* A file system embeds its inodes in `structure`. Returns how far `member` lies from the inode, or 0. */
int32_t btf_types_offset_from_inode(const char *module, const char *structure, const char *member);

/* Returns the rest of the name of the enumerator that starts with `prefix` and has `value`, which the caller
 * frees, or NULL. */
char *btf_types_find_enumerator(const char *prefix, int32_t value);
