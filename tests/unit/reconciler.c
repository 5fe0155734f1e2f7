/* Which cgroups and pods get which rule. Plain directories take the place of cgroups. */
#include "fleet/reconciler.h"

#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <sys/stat.h>

#include "guard/shared_policy.h"
#include "reconciler_fakes.h"

#define UID_A "aaaaaaaa-0000-0000-0000-000000000000"
#define UID_B "bbbbbbbb-0000-0000-0000-000000000000"
#define POD_A "kubepods/burstable/pod" UID_A
#define POD_B "kubepods/pod" UID_B
#define AGENT_RULE RULE("agents", "enforce", "'labels': {'role': 'agent'}")
#define JOB_RULE RULE("jobs", "enforce", "'cgroup': '/jobs/*'")

static Reconciler reconciler;
static ObjectCache pods;

static void start_test(void)
{
    start_daemon_fixture();
    put("cgroup/cgroup.procs", "");
    reconciler = (Reconciler){.root.path = xstrdup(at("cgroup")), .inotify_fd = inotify_init1(IN_CLOEXEC)};
    cr_redirect_stderr(); /* failed passes log their errors */
}

TestSuite(reconciler, .init = start_test, .fini = end_daemon_fixture);

/* Creates the cgroup if it is absent, and returns its ID. */
static uint64_t make_cgroup(const char *name)
{
    AUTO(free) char *file = xasprintf("cgroup/%s/cgroup.procs", name);
    AUTO(free) char *directory = xasprintf("cgroup/%s", name);
    struct stat status;
    put(file, "");
    cr_assert_eq(stat(at(directory), &status), 0);
    return status.st_ino;
}

/* Adds or replaces a pod, and returns its summary. */
static cJSON *set_pod(const char *uid, const char *namespace, const char *role)
{
    AUTO(free)
    char *text = xasprintf("{\"name\": \"pod\", \"namespace\": \"%s\", \"labels\": {\"role\": \"%s\"}}",
                           namespace, role);
    if (!pods.objects)
        pods.objects = cJSON_CreateObject();
    cJSON *pod = cJSON_Parse(text);
    json_set(pods.objects, uid, pod);
    return pod;
}

static int run_pass(void)
{
    return reconcile_cgroups(&reconciler, &rules, &pods);
}

static void reconcile(void)
{
    cr_assert_eq(run_pass(), 0);
}

static const char *get_rule(uint64_t id)
{
    return find_binding(id) ? find_binding(id)->rule : "(unbound)";
}

Test(reconciler, glob_selects_only_cgroups_at_its_own_depth)
{
    uint64_t job = make_cgroup("team-a/job-1");
    uint64_t others[] = {make_cgroup("team-a"), make_cgroup("team-a/web"), make_cgroup("other/job-1"),
                         make_cgroup("team-a/job-1/job-2")};
    load_config("[" RULE("jobs", "enforce", "'cgroup': '/team-*/job-*'") "]");
    reconcile();
    cr_assert_str_eq(get_rule(job), "jobs");
    ARRAY_EACH(other, others)
        cr_assert_null(find_binding(*other));
}

Test(reconciler, own_cgroups_and_files_are_never_selected)
{
    make_cgroup("jobs/" OWN_CGROUP_PREFIX "daemon");
    make_cgroup("jobs");
    make_cgroup("jobs/1");
    load_config("[" JOB_RULE "]");
    reconcile();
    cr_assert_eq(reconciler.guarded_count, 1);
}

Test(reconciler, first_matching_rule_gets_the_cgroup)
{
    uint64_t first = make_cgroup("jobs/1"), second = make_cgroup("jobs/2");
    load_config("[" RULE("first", "audit", "'cgroup': '/jobs/1'") "," JOB_RULE "]");
    reconcile();
    cr_assert_str_eq(get_rule(first), "first");
    cr_assert_str_eq(get_rule(second), "jobs");
    cr_assert_eq(reconciler.guarded_count, 2);
}

Test(reconciler, new_config_moves_and_releases_cgroups)
{
    uint64_t moved = make_cgroup("jobs/1"), released = make_cgroup("jobs/2");
    load_config("[" JOB_RULE "]");
    reconcile();
    load_config("[" RULE("first", "enforce", "'cgroup': '/jobs/1'") "]");
    reconcile();
    cr_assert_str_eq(get_rule(moved), "first");
    cr_assert_null(find_binding(released));
}

Test(reconciler, proxied_container_is_not_released)
{
    uint64_t container = make_cgroup("container");
    VEC_PUSH(&fake->bindings, (FakeBinding){.id = container, .mode = MODE_SHARED_POLICY | MODE_PROXIED});
    load_config("[]");
    reconcile();
    cr_assert_not_null(find_binding(container));
}

Test(reconciler, unchanged_cgroup_is_bound_again_only_if_the_kernel_lost_it)
{
    uint64_t job = make_cgroup("jobs/1");
    load_config("[" JOB_RULE "]");
    reconcile();
    reconcile();
    cr_assert_eq(fake->bind_count, 1);
    fake->bindings.len = 0;
    reconcile();
    cr_assert_str_eq(get_rule(job), "jobs");
}

Test(reconciler, new_cgroup_makes_the_descriptor_readable)
{
    make_cgroup("jobs");
    load_config("[" JOB_RULE "]");
    reconcile();
    cr_assert_not(is_readable(reconciler.inotify_fd));
    make_cgroup("jobs/1");
    cr_assert(is_readable(reconciler.inotify_fd));
}

Test(reconciler, failed_scan_releases_nothing)
{
    uint64_t job = make_cgroup("jobs/1"), pod = make_cgroup(POD_A);
    set_pod(UID_A, "team", "agent");
    load_config("[" JOB_RULE "," AGENT_RULE "]");
    reconcile();
    const char *directories[] = {at("cgroup"), at("cgroup/jobs"), at("cgroup/kubepods/burstable")};
    const int errors[] = {-EIO, -EMFILE, -ENOMEM};
    ARRAY_EACH(directory, directories)
        ARRAY_EACH(error, errors) {
            fake->unlistable_path = *directory;
            fake->listing_error = *error;
            cr_assert_eq(run_pass(), *error);
            cr_assert_str_eq(get_rule(job), "jobs");
            cr_assert_str_eq(get_rule(pod), "agents");
        }
}

Test(reconciler, failed_scan_does_not_pass_a_cgroup_to_a_later_rule)
{
    uint64_t job = make_cgroup("jobs/1");
    load_config("[" JOB_RULE "," RULE("later", "audit", "'cgroup': '/jobs/*'") "]");
    reconcile();
    fake->unlistable_path = at("cgroup/jobs");
    fake->listing_error = -EMFILE;
    cr_assert_eq(run_pass(), -EMFILE);
    cr_assert_str_eq(get_rule(job), "jobs");
}

Test(reconciler, cgroup_removed_during_the_scan_is_no_error)
{
    make_cgroup("jobs/1");
    load_config("[" JOB_RULE "]");
    fake->unlistable_path = at("cgroup/jobs");
    fake->listing_error = -ENOENT;
    cr_assert_eq(run_pass(), 0);
}

Test(reconciler, shortage_postpones_a_release)
{
    uint64_t job = make_cgroup("jobs/1");
    make_cgroup("web");
    load_config("[" JOB_RULE "]");
    reconcile();
    load_config("[" RULE("web", "enforce", "'cgroup': '/web'") "]");
    fake->bind_error = -EMFILE;
    cr_assert_eq(run_pass(), -EMFILE);
    cr_assert_not_null(find_binding(job));
    fake->bind_error = 0;
    reconcile();
    cr_assert_null(find_binding(job));
}

Test(reconciler, busy_pin_lock_changes_nothing_and_is_no_error)
{
    uint64_t job = make_cgroup("jobs/1");
    load_config("[" JOB_RULE "]");
    fake->pins_error = -EAGAIN;
    cr_assert_eq(run_pass(), -EAGAIN);
    cr_assert_null(find_binding(job));
    cr_assert_null(reconciler.last_error);
}

Test(reconciler, failed_bind_keeps_the_previous_rule_and_is_retried)
{
    uint64_t job = make_cgroup("jobs/1");
    load_config("[" JOB_RULE "]");
    reconcile();
    load_config("[" RULE("next", "enforce", "'cgroup': '/jobs/*'") "]");
    fake->bind_error = -EBUSY;
    reconcile();
    cr_assert_str_eq(get_rule(job), "jobs");
    cr_assert_not_null(reconciler.last_error);
    fake->bind_error = 0;
    reconcile();
    cr_assert_str_eq(get_rule(job), "next");
    cr_assert_null(reconciler.last_error);
}

Test(reconciler, pod_needs_both_the_namespace_and_the_labels)
{
    uint64_t pod = make_cgroup(POD_A);
    load_config("[" RULE("agents", "enforce", "'namespaces': ['team'], 'labels': {'role': 'agent'}") "]");
    set_pod(UID_A, "team", "agent");
    reconcile();
    cr_assert_str_eq(get_rule(pod), "agents");
    set_pod(UID_A, "team", "web");
    reconcile();
    cr_assert_str_eq(get_rule(pod), "");
    set_pod(UID_A, "other", "agent");
    reconcile();
    cr_assert_str_eq(get_rule(pod), "");
}

Test(reconciler, first_matching_rule_gets_the_pod)
{
    uint64_t agent = make_cgroup(POD_A), web = make_cgroup(POD_B);
    set_pod(UID_A, "team", "agent");
    set_pod(UID_B, "team", "web");
    load_config("[" JOB_RULE "," AGENT_RULE "," RULE("all", "audit", "'namespaces': ['*']") "]");
    reconcile();
    cr_assert_str_eq(get_rule(agent), "agents");
    cr_assert_str_eq(get_rule(web), "all");
}

Test(reconciler, pod_is_found_under_the_systemd_driver_in_a_nested_node)
{
    uint64_t pod = make_cgroup("node/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-burstable.slice/"
                               "kubelet-kubepods-burstable-podaaaaaaaa_0000_0000_0000_000000000000.slice");
    set_pod(UID_A, "team", "agent");
    load_config("[" AGENT_RULE "]");
    reconcile();
    cr_assert_str_eq(get_rule(pod), "agents");
}

Test(reconciler, static_pod_is_found_by_the_uid_of_its_manifest)
{
    uint64_t pod = make_cgroup("kubepods/pod0123456789abcdef0123456789abcdef");
    json_add_text(set_pod(UID_A, "team", "agent"), "static", "0123456789abcdef0123456789abcdef");
    load_config("[" AGENT_RULE "]");
    reconcile();
    cr_assert_str_eq(get_rule(pod), "agents");
}

Test(reconciler, pod_record_follows_its_containers)
{
    uint64_t pod = make_cgroup(POD_A);
    cJSON *summary = set_pod(UID_A, "team", "agent");
    load_config("[" AGENT_RULE "]");
    reconcile();
    cr_assert_str_eq(find_binding(pod)->name, "team/pod");
    json_set(summary, "ids", cJSON_Parse("{\"12ab\": \"main\"}"));
    reconcile();
    cr_assert_str_eq(find_binding(pod)->containers, "12ab=main");
}

Test(reconciler, deleted_pod_keeps_its_rule_while_its_cgroup_exists)
{
    uint64_t pod = make_cgroup(POD_A);
    set_pod(UID_A, "team", "agent");
    load_config("[" AGENT_RULE "]");
    reconcile();
    cJSON_DeleteItemFromObject(pods.objects, UID_A);
    make_cgroup(POD_B);
    reconcile();
    cr_assert_str_eq(get_rule(pod), "agents");
    cr_assert_eq(reconciler.unidentified_count, 1);
}

Test(reconciler, default_policy_waits_for_the_first_complete_list)
{
    uint64_t parent = make_cgroup("kubepods");
    load_config("[" AGENT_RULE "]");
    reconcile();
    cr_assert_null(find_binding(parent));
    pods.objects = cJSON_CreateObject();
    reconcile();
    cr_assert_str_eq(get_rule(parent), POD_DEFAULT_RULE);
}

Test(reconciler, default_policy_of_an_earlier_daemon_stays_until_the_list_is_complete)
{
    uint64_t parent = make_cgroup("kubepods");
    VEC_PUSH(&fake->bindings, (FakeBinding){.id = parent, .mode = MODE_SHARED_POLICY});
    load_config("[" AGENT_RULE "]");
    reconcile();
    cr_assert_not_null(find_binding(parent));
}

Test(reconciler, default_policy_is_bound_after_the_known_pods)
{
    uint64_t pod = make_cgroup(POD_A), parent = make_cgroup("kubepods");
    set_pod(UID_A, "team", "web");
    load_config("[" AGENT_RULE "]");
    reconcile();
    cr_assert_not_null(find_binding(pod));
    cr_assert_lt(find_binding(pod), find_binding(parent));
}

Test(reconciler, audit_rules_alone_have_no_default_policy)
{
    uint64_t parent = make_cgroup("kubepods");
    pods.objects = cJSON_CreateObject();
    load_config("[" RULE("all", "audit", "'namespaces': ['*']") "]");
    reconcile();
    cr_assert_null(find_binding(parent));
}

Test(reconciler, own_pod_gets_no_rule)
{
    uint64_t pod = make_cgroup(POD_A);
    reconciler.own_pod_uid = UID_A;
    set_pod(UID_A, "team", "agent");
    load_config("[" AGENT_RULE "]");
    reconcile();
    cr_assert_str_eq(get_rule(pod), "");
}

Test(reconciler, pods_without_cgroups_are_an_error)
{
    set_pod(UID_A, "team", "agent");
    load_config("[" AGENT_RULE "]");
    reconcile();
    cr_assert_not_null(reconciler.last_error);
}

Test(reconciler, exposed_variable_is_reported_once)
{
    make_cgroup(POD_A);
    json_set(set_pod(UID_A, "team", "agent"), "variables", cJSON_Parse("[\"API_KEY\", \"LANG\"]"));
    load_config("[" AGENT_RULE "]");
    reconcile();
    reconcile();
    cr_assert_eq(count_events("API_KEY"), 1);
    cr_assert_eq(count_events("LANG"), 0);
    cr_assert_eq(reconciler.exposed_count, 1);
}
