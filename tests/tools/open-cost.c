/* open-cost FILE [DIRECTORY]
 * Prints the nanoseconds of one open and close: the best of seven runs of 1,000. With DIRECTORY, a
 * Landlock rule that allows reading below it is in force. */
#include <fcntl.h>
#include <linux/landlock.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/macro.h"

#define RUNS 7
#define OPENS 1000

static int confine_to(const char *directory)
{
    struct landlock_ruleset_attr handled = {.handled_access_fs = LANDLOCK_ACCESS_FS_READ_FILE};
    struct landlock_path_beneath_attr rule = {LANDLOCK_ACCESS_FS_READ_FILE,
                                              open(directory, O_PATH | O_CLOEXEC)};
    int ruleset = negative_errno(syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0));
    TRY(negative_errno(syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0)));
    TRY(negative_errno(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)));
    return negative_errno(syscall(SYS_landlock_restrict_self, ruleset, 0));
}

static size_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (size_t)(time.tv_sec * 1000000000 + time.tv_nsec);
}

int main(int count, char **arguments)
{
    if (count < 2 || (count > 2 && confine_to(arguments[2]) < 0))
        return EXIT_FAILURE;
    size_t best = SIZE_MAX;
    for (int run = 0; run < RUNS; run++) {
        size_t start = now();
        for (int i = 0; i < OPENS; i++)
            if (close(open(arguments[1], O_RDONLY | O_CLOEXEC)) < 0)
                return EXIT_FAILURE;
        best = size_min(best, now() - start);
    }
    printf("%zu\n", best / OPENS);
    return EXIT_SUCCESS;
}
