/* Memory for secrets: never swapped, never dumped, and zero in every forked child. */
#pragma once

#include "base/bytes.h"

typedef struct {
    char *start;
    size_t size, used;
} LockedChunk;

typedef struct {
    char *start;
    size_t size;
} LockedBlock;

typedef struct {
    VEC(LockedChunk) chunks;
    VEC(LockedBlock) free_blocks;
    int error; /* the first failure to lock a chunk */
} LockedArena;

/* Returns zeroed memory that lives until locked_free() or locked_clear(). */
void *locked_allocate(LockedArena *locked, size_t size);
Bytes locked_copy(LockedArena *locked, Bytes bytes); /* the copy is followed by a NUL */
/* Wipes a block and keeps it for reuse. `size` is what locked_allocate() was given. Ignores NULL. */
void locked_free(LockedArena *locked, void *block, size_t size);
/* Frees a result of locked_copy(). */
void locked_free_copy(LockedArena *locked, Bytes copy);
void locked_clear(LockedArena *locked);
