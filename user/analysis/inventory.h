/* The credentials on this host, and what `run` would do with each. It holds names, and no values. */
#pragma once

#include "analysis/verdict.h"

typedef struct {
    char *name; /* of a variable, or a file's absolute path */
    bool is_file;
    Exposure state;
    SourceLocation source; /* of the deciding rule; source.file is NULL if there is none */
    const char *found_in;  /* for a variable that is not in the environment, the file that sets it */
} InventoryItem;

typedef struct {
    VEC(InventoryItem) items;
    Map names;
    bool is_partial; /* the project has too many directories to scan */
} Inventory;

/* Scans the environment, the home and the project. Warns about each mask that cannot be applied. */
int inventory_scan(const Policy *policy, Diagnostics *diagnostics, Inventory *into);
void inventory_clear(Inventory *inventory);
#define inventory_clear_auto inventory_clear
