#include "sandbox/target.h"

#include <fcntl.h>

int target_open_file(const Target *target)
{
    const Lookup *lookup = &target->lookup;
    if (lookup->file >= 0)
        return negative_errno(fcntl(lookup->file, F_DUPFD_CLOEXEC, 0));
    return negative_errno(openat(lookup->directory, lookup->name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
}

void target_clear(Target *target)
{
    lookup_clear(&target->lookup);
    free(target->path);
    free(target->caller_path);
    *target = TARGET_EMPTY;
}
