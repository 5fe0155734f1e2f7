/* print_access policy|system PATH...
 * Prints a letter for each existing PATH: n for no access, r for read-only, w for writable. "policy" queries
 * the policy of the working directory, and "system" opens the file. */
#include <fcntl.h>
#include <stdio.h>

#include "policy/load.h"

#include "policy/session_view.h"

static bool can_open(const char *path, int mode)
{
    AUTO(close) int fd = open(path, mode | O_CLOEXEC);
    return fd >= 0;
}

static Access probe_access(const char *path)
{
    if (can_open(path, O_WRONLY))
        return ACCESS_WRITE;
    return can_open(path, O_RDONLY) ? ACCESS_READ : ACCESS_NONE;
}

static Access get_policy_access(const Policy *policy, const char *path)
{
    AUTO(free) char *real = check_alloc(realpath(path, NULL));
    PathMatch match;
    rule_tree_match(&policy->paths, path, &match);
    if (!streq(path, real) && !path_link_is_passable(&policy->paths, &match))
        return ACCESS_NONE;
    if (private_home_hides_path(policy, real))
        return ACCESS_NONE;
    rule_tree_match(&policy->paths, real, &match);
    return path_access(&match);
}

int main(int argument_count, char **arguments)
{
    AUTO(diagnostics_clear) Diagnostics diagnostics = {};
    AUTO(policy_free) Policy *policy = NULL;
    if (argument_count < 2 ||
        (streq(arguments[1], "policy") && policy_load(&(PolicyOptions){}, &diagnostics, &policy) < 0))
        return EXIT_FAILURE;
    for (int i = 2; i < argument_count; i++)
        putchar("nrw"[policy ? get_policy_access(policy, arguments[i]) : probe_access(arguments[i])]);
    return EXIT_SUCCESS;
}
