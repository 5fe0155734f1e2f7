/* Changes between reading a policy's inputs and watching them, which no inotify event reports. */
#include "policy/policy_watcher.h"

#include "fixture.h"

POLICY_SUITE(policy_watcher);

static bool schedules_reload(const Strings *files, int64_t read_at)
{
    AUTO(close) int inotify = inotify_init1(IN_CLOEXEC);
    PolicyWatcher watcher = {.paths.inotify = inotify};
    WatchedPaths paths = {.inputs = files, .loaded_files = files};
    cr_assert_eq(policy_watcher_watch(&watcher, paths, read_at, &test_diagnostics), 0);
    policy_watcher_clear(&watcher);
    return watcher.deadline_ms != 0;
}

Test(policy_watcher, file_removed_before_its_watch_schedules_one_reload)
{
    AUTO(strings_clear) Strings files = {};
    put("removed.json", "{}");
    strings_add_unique(&files, at("removed.json"));
    int64_t read_at = policy_get_time_ms();
    cr_assert_eq(unlink(at("removed.json")), 0);
    cr_assert(schedules_reload(&files, read_at));
    cr_assert_not(schedules_reload(&files, policy_get_time_ms() + 1000));
}
