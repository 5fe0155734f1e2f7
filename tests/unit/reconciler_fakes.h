/* A fixture for the daemon's code, with fakes of the kernel guard and of the clocks. The linker redirects the
 * functions that tests/CMakeLists.txt lists. Outside this fixture they are the real ones. */
#pragma once

#include "fixture.h"
#include "fleet/rule_set.h"

constexpr size_t FAKE_SESSION_COUNT = 16;

/* A cgroup's entry in the kernel's map. */
typedef struct {
    uint64_t id;
    const char *rule; /* "" for a pod that is identified and has no rule */
    const char *name, *containers;
    uint32_t mode;
} FakeBinding;

/* It is shared with forked children. Each error is a negative errno, or 0 for success. */
typedef struct {
    int64_t now_ms; /* the monotonic clock, which only a test advances */
    VEC(FakeBinding) bindings;
    size_t bind_count;
    Strings started_policies; /* the names that guard_start() got */
    unsigned reload_counts[FAKE_SESSION_COUNT];
    int pins_error, bind_error, start_error, reload_error, spawn_error, listing_error;
    const char *unlistable_path; /* the next listing of it fails with listing_error */
} FakeSystem;

extern FakeSystem *fake;
/* Its config is the file config.json in the project, and is not loaded yet. */
extern RuleSet rules;

void start_daemon_fixture(void);
void end_daemon_fixture(void);

/* Returns nullptr if the cgroup has no entry. */
FakeBinding *find_binding(uint64_t id);
bool is_readable(int fd);
/* Returns the number of lines in the event log that contain `text`. */
size_t count_events(const char *text);

/* One rule of a config. */
#define RULE(name, mode, select) \
    "{'name': '" name "', 'mode': '" mode "', 'settings': 'settings.json', 'select': {" select "}}"
/* Writes the config, and asserts that it loads. */
void load_config(const char *text);
