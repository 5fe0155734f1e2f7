#include "sandbox/temporary_cleanup.h"

#include "fixture.h"
#include "os/file.h"
#include "sandbox/mount_points.h"

#define TEMPORARY_PATH "~/state/tmp/project/var-tmp/"

POLICY_SUITE(temporary_cleanup);

static bool path_exists(const char *path)
{
    return entry_type(AT_FDCWD, at(path)) >= 0;
}

/* The change time of a file cannot be set, so the cutoff lies in the future. */
static time_t get_future_cutoff(void)
{
    return time(nullptr) + 1000;
}

static void run_cleanup(time_t cutoff)
{
    AUTO(close) int state_directory = open(at("~/state"), O_PATH | O_CLOEXEC);
    temporary_cleanup_run(state_directory, cutoff);
}

Test(temporary_cleanup, removes_expired_entries_and_follows_no_link)
{
    put("~/outside/file", "text");
    put(TEMPORARY_PATH "directory/nested/file", "text");
    cr_assert_eq(symlink(at("~/outside"), at(TEMPORARY_PATH "link")), 0);
    cr_assert_eq(symlink(at("~/outside"), at(TEMPORARY_PATH "directory/link")), 0);
    run_cleanup(get_future_cutoff());
    cr_assert_eq(rmdir(at(TEMPORARY_PATH)), 0);
    cr_assert_eq(rmdir(at("~/state/expired")), 0);
    cr_assert(path_exists("~/outside/file"));
}

Test(temporary_cleanup, keeps_a_moved_file_with_an_old_modification_time)
{
    put(TEMPORARY_PATH "notes", "text");
    cr_assert_eq(utimensat(AT_FDCWD, at(TEMPORARY_PATH "notes"), (struct timespec[2]){}, 0), 0);
    run_cleanup(time(nullptr) - 1000);
    cr_assert(path_exists(TEMPORARY_PATH "notes"));
}

Test(temporary_cleanup, keeps_all_of_a_directory_with_one_used_file)
{
    time_t cutoff = get_future_cutoff();
    const struct timespec times[] = {{.tv_sec = cutoff + 1}, {}};
    put(TEMPORARY_PATH "tree/unused", "text");
    put(TEMPORARY_PATH "tree/nested/used", "text");
    cr_assert_eq(utimensat(AT_FDCWD, at(TEMPORARY_PATH "tree/nested/used"), times, 0), 0);
    run_cleanup(cutoff);
    cr_assert(path_exists(TEMPORARY_PATH "tree/unused"));
}

Test(temporary_cleanup, keeps_the_mount_point_of_a_running_session)
{
    put(TEMPORARY_PATH "expired", "text");
    AUTO(close) int state_directory = open(at("~/state"), O_PATH | O_CLOEXEC);
    MountPoints points;
    cr_assert_eq(mount_points_open(state_directory, "project", &points), 0);
    cr_assert_eq(mount_points_hold(&points, "tmp/project/var-tmp/shown", /* is_directory= */ true), 0);
    run_cleanup(get_future_cutoff());
    cr_assert(path_exists(TEMPORARY_PATH "shown"));
    cr_assert_not(path_exists(TEMPORARY_PATH "expired"));
    map_clear(&points.held);
}
