#include "os/state_directory.h"

#include "base/alloc.h"

const char *state_root;

const char *state_get_path(const char *path)
{
    static Strings results;
    return state_root ? strings_append_owned(&results, xasprintf("%s%s", state_root, path)) : path;
}
