#include "base/map.h"

#include <search.h>

typedef struct {
    uint64_t group;
    Bytes name;
    size_t value;
    char storage[];
} Entry;

static int compare_entries(const void *left, const void *right)
{
    const Entry *a = left, *b = right;
    if (a->group != b->group)
        return a->group < b->group ? -1 : 1;
    if (a->name.len != b->name.len)
        return a->name.len < b->name.len ? -1 : 1;
    return memcmp(a->name.data, b->name.data, a->name.len);
}

static Entry *find_entry(const Map *map, uint64_t group, Bytes name)
{
    Entry **found = tfind(&(Entry){.group = group, .name = name}, &map->root, compare_entries);
    return found ? *found : NULL;
}

size_t map_get(const Map *map, uint64_t group, Bytes name)
{
    const Entry *entry = find_entry(map, group, name);
    return entry ? entry->value : 0;
}

size_t *map_get_or_insert(Map *map, uint64_t group, Bytes name)
{
    Entry *entry = find_entry(map, group, name);
    if (!entry) {
        entry = check_alloc(calloc(1, sizeof(Entry) + name.len));
        entry->group = group;
        entry->name = (Bytes){memcpy(entry->storage, name.data, name.len), name.len};
        check_alloc(tsearch(entry, &map->root, compare_entries));
    }
    return &entry->value;
}

bool map_add(Map *map, uint64_t group, Bytes name)
{
    return (*map_get_or_insert(map, group, name))++ == 0;
}

void map_clear(Map *map)
{
    tdestroy(TAKE(map->root), free);
}
