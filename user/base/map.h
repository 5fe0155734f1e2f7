/* Maps a (number, bytes) pair to a number. It is a balanced tree, so hostile keys cannot slow it. */
#pragma once

#include "base/bytes.h"

typedef struct {
    void *root;
} Map;

/* Returns 0 for a key that is absent. */
size_t map_get(const Map *map, uint64_t group, Bytes name);

/* Returns a pointer to the key's value, valid until map_clear(). A new key is copied, with value 0. */
size_t *map_get_or_insert(Map *map, uint64_t group, Bytes name);

/* Increments the key's value, and returns whether it was 0. */
bool map_add(Map *map, uint64_t group, Bytes name);

void map_clear(Map *map);
#define map_clear_auto map_clear
