/* The string hash behind the names of stored files and the keys of pinned maps. Its results must never
 * change. */
#pragma once

#include <stdint.h>

uint64_t hash_string(const char *text);
