/* policy/home.json: what a private home shows. Names below a root or a prefix can have wildcards.
 *
 *     tools               each has a "root", which its "variable" can relocate; the programs and libraries to
 *                         "show" below it; and its "config" files with their formats; and a directory of
 * scripts to "copy", because the tool writes it prefix              the same two lists for any installation
 * prefix, such as the parent of a `bin` on PATH layouts             further names to show in a prefix that
 * contains the key prefixVariables variables whose value is a prefix programDirectories  names of directories
 * whose parent is a prefix sharedDirectories never shown as a whole, and neither are their ancestors
 */
#pragma once

#include "base/json.h"
#include "policy/base_directories.h"

typedef struct {
    char *root;         /* absolute; need not exist */
    const cJSON *entry; /* the item of "tools" */
} HomeTool;

typedef struct {
    cJSON *document;
    VEC(HomeTool) tools; /* one for each default root, and one for each relocated root */
    Strings shared_directories;
} HomeTable;

/* Parses the table, and expands its paths with the home directory and the variables of `directories`. */
void home_table_load(BaseDirectories *directories, HomeTable *ret);
void home_table_clear(HomeTable *table);
#define home_table_clear_auto home_table_clear

/* Appends each existing path that `pattern`, relative to the literal `directory`, matches. */
void home_table_list_matches(const char *directory, const char *pattern, Strings *into);
