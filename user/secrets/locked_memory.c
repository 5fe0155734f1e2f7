#include "secrets/locked_memory.h"

#include <sys/mman.h>

#define CHUNK_SIZE (16 * KIB)

/* Eight size classes for each power of two, so that values of varying length reuse each other's blocks. */
static size_t round_to_size_class(size_t size)
{
    size_t step = 16;
    while (step * 16 <= size)
        step *= 2;
    return (size + step - 1) & ~(step - 1);
}

void *locked_allocate(LockedArena *locked, size_t size)
{
    size = round_to_size_class(size);
    VEC_EACH(block, &locked->free_blocks) {
        if (block->size == size) {
            char *start = block->start;
            *block = locked->free_blocks.items[--locked->free_blocks.len];
            return start;
        }
    }
    LockedChunk *chunk = locked->chunks.len > 0 ? &locked->chunks.items[locked->chunks.len - 1] : NULL;
    if (!chunk || chunk->size - chunk->used < size) {
        size_t mapped = size_max(size, CHUNK_SIZE);
        char *start = mmap(NULL, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (start == MAP_FAILED)
            out_of_memory();
        if (madvise(start, mapped, MADV_WIPEONFORK) < 0 || madvise(start, mapped, MADV_DONTDUMP) < 0 ||
            mlock(start, mapped) < 0)
            locked->error = -errno;
        chunk = VEC_PUSH(&locked->chunks, (LockedChunk){.start = start, .size = mapped});
    }
    chunk->used += size;
    return chunk->start + chunk->used - size;
}

Bytes locked_copy(LockedArena *locked, Bytes bytes)
{
    return (Bytes){memcpy(locked_allocate(locked, bytes.len + 1), bytes.data, bytes.len), bytes.len};
}

void locked_free(LockedArena *locked, void *block, size_t size)
{
    if (!block)
        return;
    explicit_bzero(block, size);
    VEC_PUSH(&locked->free_blocks, (LockedBlock){.start = block, .size = round_to_size_class(size)});
}

void locked_free_copy(LockedArena *locked, Bytes copy)
{
    locked_free(locked, (char *)copy.data, copy.len + 1);
}

void locked_clear(LockedArena *locked)
{
    VEC_EACH(chunk, &locked->chunks) {
        explicit_bzero(chunk->start, chunk->used);
        munmap(chunk->start, chunk->size);
    }
    free(locked->chunks.items);
    free(locked->free_blocks.items);
}
