#include "supervisor/state_paths.h"

#include <inttypes.h>

#include "base/path.h"
#include "os/cgroup.h"
#include "os/environment_list.h"

char *supervisor_cgroup_path(const char *cgroup, const char *name)
{
    AUTO(free) char *beside = xasprintf("../" OWN_CGROUP_PREFIX "%s", name);
    return path_join(cgroup, beside);
}

char *supervisor_socket_path(const char *name)
{
    return xasprintf(SUPERVISORS_DIRECTORY "/%s", name);
}

char *supervisor_variables_path(uint64_t cgroup)
{
    return xasprintf(SUPERVISORS_DIRECTORY "/variables-%" PRIu64, cgroup);
}

char *supervisor_trust_path(uint64_t cgroup)
{
    return xasprintf(TRUST_DIRECTORY "/%" PRIu64, cgroup);
}

int supervisor_read_variables(uint64_t cgroup, Strings *into)
{
    AUTO(free) char *path = supervisor_variables_path(cgroup);
    int r = environment_load(path, into);
    return r == -ENOENT ? 0 : r;
}
