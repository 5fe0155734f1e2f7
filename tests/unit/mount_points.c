#include "sandbox/mount_points.h"

#include "fixture.h"
#include "os/file.h"

POLICY_SUITE(mount_points);

Test(mount_points, a_path_can_be_reserved_only_while_no_session_holds_it)
{
    put("~/state/home/file", "text");
    AUTO(close) int state_directory = open(at("~/state"), O_PATH | O_CLOEXEC);
    MountPoints points;
    cr_assert_eq(mount_points_open(state_directory, "project", &points), 0);
    cr_assert_eq(mount_points_hold(&points, "home/shown", /* is_directory= */ true), 0);
    cr_assert_eq(mount_points_reserve(state_directory, "home/shown"), -EBUSY);

    mount_points_release(&points, "home/shown");
    AUTO(close) int first_lock = mount_points_reserve(state_directory, "home/shown");
    AUTO(close) int second_lock = mount_points_reserve(state_directory, "home/shown");
    cr_assert_geq(first_lock, 0);
    cr_assert_geq(second_lock, 0);
    map_clear(&points.held);
}
