#include "reconciler_fakes.h"

#include <poll.h>
#include <sys/mman.h>

#include "fleet/file_list.h"
#include "guard/guard.h"
#include "guard/shared_policy.h"
#include "loader/cgroup_selector.h"
#include "os/file.h"
#include "os/process.h"

FakeSystem *fake;
RuleSet rules;
static Strings binding_strings;

void start_daemon_fixture(void)
{
    fixture_start();
    state_root = at("state");
    put("state" RECORDS_DIRECTORY "/README", "");
    put("state" LOG_DIRECTORY "/README", "");
    put("settings.json", "{'sandbox': {'credentials': {'envVars': [{'name': 'API_KEY', 'mode': 'deny'}]}}}");
    fake = mmap(nullptr, sizeof(*fake), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    cr_assert_neq(fake, MAP_FAILED);
    fake->now_ms = 1000;
    rules = (RuleSet){.path = xstrdup(at("config.json")),
                      .watcher.paths.inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
    cr_assert_geq(rules.watcher.paths.inotify, 0);
}

void end_daemon_fixture(void)
{
    free(fake->bindings.items);
    strings_clear(&fake->started_policies);
    strings_clear(&binding_strings);
    munmap(TAKE(fake), sizeof(FakeSystem));
    fixture_end();
}

FakeBinding *find_binding(uint64_t id)
{
    VEC_EACH(binding, &fake->bindings)
        if (binding->id == id)
            return binding;
    return nullptr;
}

bool is_readable(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) > 0;
}

size_t count_events(const char *text)
{
    AUTO(buffer_clear) Buffer log = {};
    (void)file_read(state_get_path(LOG_DIRECTORY "/events.jsonl"), MIB, &log);
    size_t count = 0;
    for (Bytes rest = buffer_bytes(&log); rest.len > 0;)
        count += bytes_contain(bytes_split_next(&rest, '\n'), bytes_from_string(text));
    return count;
}

void load_config(const char *text)
{
    AUTO(diagnostics_clear) Diagnostics diagnostics = {};
    put("config.json", text);
    int r = rule_set_reload(&rules, &diagnostics);
    cr_assert_eq(r, 0, "%s", diagnostics.error);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,misc-use-internal-linkage) */
#define REAL(function) __real_##function
/* Starts the definition of a fake, which the compiler checks against the function's declaration. */
#define FAKE(type, function) \
    typeof(function) __real_##function, __wrap_##function; \
    type __wrap_##function

FAKE(int, clock_gettime)(clockid_t clock, struct timespec *ret)
{
    int r = REAL(clock_gettime)(clock, ret);
    /* clock_milliseconds() adds 1. */
    if (fake && clock == CLOCK_MONOTONIC)
        *ret = (struct timespec){.tv_sec = (fake->now_ms - 1) / 1000,
                                 .tv_nsec = (fake->now_ms - 1) % 1000 * 1000000};
    /* Otherwise a file would count as changed if it was read in the clock tick in which it was written. */
    if (fake && clock == CLOCK_REALTIME_COARSE)
        ret->tv_sec += 3600;
    return r;
}

FAKE(int, listing_read)(int directory, const char *name, DirectoryListing *ret)
{
    if (!fake || !fake->unlistable_path || !streq(name, fake->unlistable_path))
        return REAL(listing_read)(directory, name, ret);
    fake->unlistable_path = nullptr;
    errno = -fake->listing_error;
    return negative_errno(-1);
}

FAKE(pid_t, process_spawn)(const char *name, SpawnFlags flags, int *fd)
{
    return fake && fake->spawn_error ? fake->spawn_error : REAL(process_spawn)(name, flags, fd);
}

FAKE(int, fleet_files_publish)(const Strings *files)
{
    return fake ? 0 : REAL(fleet_files_publish)(files);
}

static int open_fake_pins(Diagnostics *diagnostics, Pins *ret)
{
    TRY_OR(diagnostics, fake->pins_error, "cannot open the pins");
    *ret = PINS_CLOSED;
    return 0;
}

FAKE(int, pins_open)(bool create, Diagnostics *diagnostics, Pins *ret)
{
    return fake ? open_fake_pins(diagnostics, ret) : REAL(pins_open)(create, diagnostics, ret);
}

FAKE(int, pins_try_open)(Diagnostics *diagnostics, Pins *ret)
{
    return fake ? open_fake_pins(diagnostics, ret) : REAL(pins_try_open)(diagnostics, ret);
}

FAKE(int, cgroup_selector_set)(const Pins *pins, uint64_t root, const Selectors *selectors,
                               Diagnostics *diagnostics)
{
    return fake ? 0 : REAL(cgroup_selector_set)(pins, root, selectors, diagnostics);
}

FAKE(void, policy_map_list)(const Pins *pins, CgroupIds *into)
{
    if (!fake)
        REAL(policy_map_list)(pins, into);
    else
        VEC_EACH(binding, &fake->bindings)
            VEC_PUSH(into, binding->id);
}

FAKE(int, policy_map_lookup)(const Pins *pins, uint64_t cgroup, struct session *ret)
{
    if (!fake)
        return REAL(policy_map_lookup)(pins, cgroup, ret);
    const FakeBinding *binding = find_binding(cgroup);
    if (!binding)
        return -ENOENT;
    *ret = (struct session){.mode = binding->mode};
    return 0;
}

FAKE(int, shared_policy_set)(const Pins *pins, Record *member)
{
    if (!fake)
        return REAL(shared_policy_set)(pins, member);
    errno = -fake->bind_error;
    if (fake->bind_error)
        return negative_errno(-1);
    FakeBinding *binding = find_binding(member->id);
    if (!binding)
        binding = VEC_PUSH(&fake->bindings, (FakeBinding){});
    *binding = (FakeBinding){
        .id = member->id,
        .rule = strings_append_owned(&binding_strings, xstrdup(member->rule ? member->rule : "")),
        .name = strings_append_owned(&binding_strings, xstrdup(member->name)),
        .containers = strings_append_owned(&binding_strings, strings_join(&member->containers, " ")),
        .mode = MODE_SHARED_POLICY,
    };
    fake->bind_count++;
    return 0;
}

FAKE(void, shared_policy_unset)(const Pins *pins, uint64_t cgroup)
{
    if (!fake) {
        REAL(shared_policy_unset)(pins, cgroup);
        return;
    }
    FakeBinding *binding = find_binding(cgroup);
    if (binding && binding->mode & MODE_SHARED_POLICY)
        *binding = fake->bindings.items[--fake->bindings.len];
}

FAKE(int, guard_start)(const Cgroup *cgroup, const Policy *policy, const GuardOptions *options,
                       Diagnostics *diagnostics)
{
    if (!fake)
        return REAL(guard_start)(cgroup, policy, options, diagnostics);
    TRY_OR(diagnostics, fake->start_error, "cannot bind the policy");
    strings_append_owned(&fake->started_policies, xstrdup(options->name));
    if (!find_binding(cgroup->id))
        VEC_PUSH(&fake->bindings, (FakeBinding){.id = cgroup->id});
    return 0;
}

FAKE(int, guard_reload)(uint64_t id, Diagnostics *diagnostics)
{
    if (!fake)
        return REAL(guard_reload)(id, diagnostics);
    fake->reload_counts[id]++;
    return fake->reload_error;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,misc-use-internal-linkage) */
