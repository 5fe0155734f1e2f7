#include "base/hash.h"

#include "bpf/include/layout.h"

uint64_t hash_string(const char *text)
{
    __u64 hash = 0;
    for (; *text; text++)
        hash = hash_add(hash, (uint8_t)*text);
    return hash;
}
