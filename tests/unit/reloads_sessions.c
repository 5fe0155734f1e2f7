/* When the daemon reloads a session's policy. The children are real, and guard_reload() is a fake. */
#include <sys/wait.h>

#include "daemon/session_reloader.h"
#include "guard/session_record.h"
#include "reconciler_fakes.h"

static SessionReloader reloader;

static void start_reloader(void)
{
    start_daemon_fixture();
    cr_assert_geq(session_reloader_open(&reloader), 0);
}

TestSuite(session_reloads, .init = start_reloader, .fini = end_daemon_fixture);
TestSuite(startup_reloads, .init = start_daemon_fixture, .fini = end_daemon_fixture);

/* A session whose input is settings.json, and which denies link/token. */
static void save_record(uint64_t id, SessionKind kind, int64_t read_at)
{
    AUTO(record_clear)
    Record record = {
        .id = id, .cgroup = xstrdup("/job"), .name = xstrdup("job"), .kind = kind, .read_at = read_at};
    strings_add_unique(&record.inputs, at("settings.json"));
    VEC_PUSH(&record.labels.labels, (Label){.pattern = xstrdup(at("link/token")), .classes = 1});
    cr_assert_eq(record_save(&record), 0);
}

/* Advances the clock, handles the changes so far, and returns the next deadline. */
static int64_t advance_clock(int duration_ms)
{
    fake->now_ms += duration_ms;
    while (is_readable(reloader.inotify_fd))
        session_reloader_read_changes(&reloader);
    return session_reloader_dispatch(&reloader);
}

static void add_session(uint64_t id)
{
    save_record(id, SESSION_KIND_ATTACH, policy_get_time_ms());
    advance_clock(0);
}

static void change_settings(void)
{
    put("settings.json", "{}");
    advance_clock(0);
}

/* Waits for every child, and returns their count. */
static size_t reap_children(void)
{
    size_t count = 0;
    int status;
    for (pid_t child; (child = wait(&status)) > 0; count++)
        session_reloader_handle_exit(&reloader, child, status);
    return count;
}

/* Returns the number of reloads that start after `duration_ms`. */
static size_t count_reloads_after(int duration_ms)
{
    advance_clock(duration_ms);
    return reap_children();
}

Test(session_reloads, unchanged_session_is_not_reloaded)
{
    add_session(1);
    put("unrelated.json", "{}");
    cr_assert_eq(advance_clock(0), 0);
}

Test(session_reloads, changes_within_the_debounce_interval_cause_one_reload)
{
    add_session(1);
    change_settings();
    cr_assert_eq(advance_clock(0), fake->now_ms + RELOAD_DEBOUNCE_MS);
    cr_assert_eq(count_reloads_after(RELOAD_DEBOUNCE_MS - 1), 0);
    change_settings();
    cr_assert_eq(count_reloads_after(1), 1);
    cr_assert_eq(fake->reload_counts[1], 1);
    cr_assert_eq(advance_clock(0), 0);
}

Test(session_reloads, new_link_along_a_denied_path_causes_a_reload)
{
    add_session(1);
    cr_assert_eq(symlink("target", at("link")), 0);
    advance_clock(0);
    cr_assert_eq(count_reloads_after(RELOAD_DEBOUNCE_MS), 1);
}

Test(session_reloads, change_before_the_record_was_saved_causes_a_reload)
{
    save_record(1, SESSION_KIND_ATTACH, /* read_at= */ 1);
    advance_clock(0);
    cr_assert_eq(count_reloads_after(RELOAD_DEBOUNCE_MS), 1);
}

Test(startup_reloads, existing_sessions_are_reloaded_at_start)
{
    save_record(1, SESSION_KIND_ATTACH, policy_get_time_ms());
    cr_assert_geq(session_reloader_open(&reloader), 0);
    cr_assert_eq(count_reloads_after(RELOAD_DEBOUNCE_MS), 1);
}

Test(session_reloads, only_kinds_that_the_daemon_owns_are_reloaded)
{
    save_record(1, SESSION_KIND_RUN, policy_get_time_ms());
    save_record(2, SESSION_KIND_USER_RUN, policy_get_time_ms());
    save_record(3, SESSION_KIND_CONTAINER, policy_get_time_ms());
    advance_clock(0);
    change_settings();
    cr_assert_eq(count_reloads_after(RELOAD_DEBOUNCE_MS), 1);
    cr_assert_eq(fake->reload_counts[1], 1);
}

Test(session_reloads, removed_record_cancels_only_its_own_reload)
{
    add_session(1);
    add_session(2);
    change_settings();
    record_remove(1);
    cr_assert_eq(count_reloads_after(RELOAD_DEBOUNCE_MS), 1);
    cr_assert_eq(fake->reload_counts[2], 1);
}

Test(session_reloads, transient_failure_is_retried_with_backoff)
{
    add_session(1);
    change_settings();
    fake->reload_error = -EMFILE;
    cr_assert_eq(count_reloads_after(RELOAD_DEBOUNCE_MS), 1);
    cr_assert_eq(advance_clock(0), fake->now_ms + 500);
    cr_assert_eq(count_reloads_after(500), 1);
    cr_assert_eq(advance_clock(0), fake->now_ms + 1000);
    fake->reload_error = 0;
    cr_assert_eq(count_reloads_after(1000), 1);
    cr_assert_eq(advance_clock(0), 0);
}

Test(session_reloads, invalid_settings_are_not_retried)
{
    add_session(1);
    change_settings();
    fake->reload_error = -EINVAL;
    cr_assert_eq(count_reloads_after(RELOAD_DEBOUNCE_MS), 1);
    cr_assert_eq(advance_clock(0), 0);
}

Test(session_reloads, failed_fork_is_retried)
{
    add_session(1);
    change_settings();
    fake->spawn_error = -EAGAIN;
    cr_assert_eq(count_reloads_after(RELOAD_DEBOUNCE_MS), 0);
    fake->spawn_error = 0;
    cr_assert_eq(count_reloads_after(500), 1);
}

Test(session_reloads, change_during_a_reload_waits_for_its_end)
{
    add_session(1);
    change_settings();
    advance_clock(RELOAD_DEBOUNCE_MS);
    change_settings();
    cr_assert_eq(advance_clock(RELOAD_DEBOUNCE_MS), 0);
    cr_assert_eq(reap_children(), 1);
    cr_assert_eq(count_reloads_after(0), 1);
}

Test(session_reloads, number_of_children_is_limited)
{
    for (uint64_t id = 1; id <= MAX_RELOAD_CHILDREN + 2; id++)
        add_session(id);
    change_settings();
    cr_assert_eq(advance_clock(RELOAD_DEBOUNCE_MS), 0);
    cr_assert_eq(count_reloads_after(0), MAX_RELOAD_CHILDREN);
    cr_assert_eq(count_reloads_after(0), 2);
}

Test(startup_reloads, session_missed_during_a_shortage_is_found_by_a_rescan)
{
    save_record(1, SESSION_KIND_ATTACH, policy_get_time_ms());
    fake->unlistable_path = state_get_path(RECORDS_DIRECTORY);
    fake->listing_error = -EMFILE;
    cr_assert_geq(session_reloader_open(&reloader), 0);
    cr_assert_eq(advance_clock(0), fake->now_ms + 500);
    advance_clock(500);
    cr_assert_eq(count_reloads_after(RELOAD_DEBOUNCE_MS), 1);
}
