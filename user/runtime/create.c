#include "runtime/create.h"

#include <fcntl.h>

#include "base/path.h"
#include "container/setup.h"
#include "container/state.h"
#include "events/log_file.h"
#include "guard/pod_state.h"
#include "ipc/sandbox_protocol.h"
#include "os/environment_list.h"
#include "os/file.h"
#include "os/process.h"
#include "runtime/policy_lookup.h"

/* It belongs to a child, which becomes the supervisor or ends, because a fork wipes the secret store. */
typedef struct {
    RuntimeArguments *call;
    JsonDocument config;
    PolicyLookup lookup;
    ContainerSetup setup;
    Diagnostics diagnostics;
} Creation;

static int save_state_file(Creation *creation, const char *name, Bytes content)
{
    AUTO(free) char *path = path_join(creation->setup.state_directory, name);
    TRY_OR(&creation->diagnostics, file_create(AT_FDCWD, path, 0600, content), "cannot write %s", path);
    return 0;
}

static int plan_trust(Creation *creation, char **original_environment)
{
    Supervisor *supervisor = &creation->setup.listener.supervisor;
    const char *working_directory = json_text(creation->config.root, "process.cwd");
    AUTO(free) char *project = path_join("/", working_directory ? working_directory : "");
    AUTO(free) char *path = path_join(creation->setup.state_directory, "trust");
    AUTO(close)
    int root = negative_errno(open(json_text(creation->config.root, "root.path"), O_PATH | O_CLOEXEC));
    TRY_OR(&creation->diagnostics, root, "cannot open the container's root");
    TRY_OR(&creation->diagnostics, negative_errno(mkdir(path, 0755)), "cannot make %s", path);
    TRY_OR(&creation->diagnostics, negative_errno(chmod(path, 0755)), "cannot make %s", path);
    supervisor->trust =
        (TrustPlan){.directory = SANDBOX_FILES,
                    .root_fd = root,
                    .directories = &(BaseDirectories){.project = project, .home = creation->setup.home},
                    .environment = original_environment};
    trust_plan(&supervisor->trust, &supervisor->environment);
    bundle_add_mount(creation->config.root, path, SANDBOX_FILES);
    return 0;
}

/* Saves how `environment` differs from `original`, for `exec`. An entry that held a secret ends at its "=".
 */
static int save_variable_changes(Creation *creation, char **original, const Strings *environment)
{
    AUTO(map_clear) Map before = {};
    AUTO(strings_clear) Strings changes = {};
    for (char **entry = original; *entry; entry++) {
        map_add(&before, 0, bytes_from_string(*entry));
        AUTO(free) char *name = bytes_copy((Bytes){*entry, strcspn(*entry, "=")});
        if (!environment_get(environment, name))
            strings_append_owned(&changes, TAKE(name));
    }
    VEC_EACH(entry, environment)
        if (!map_get(&before, 0, bytes_from_string(*entry)))
            strings_append_owned(&changes, xstrdup(*entry));
    return container_save_list(creation->setup.state_directory, "variables", &changes,
                               &creation->diagnostics);
}

static int mask_process(Creation *creation, const Policy *policy)
{
    Diagnostics *diagnostics = &creation->diagnostics;
    Supervisor *supervisor = &creation->setup.listener.supervisor;
    cJSON *process = (cJSON *)json_get(creation->config.root, "process");
    AUTO(vec_free) StringRefList variables = {};
    AUTO(vec_free) StringRefList arguments = {};
    TRY(bundle_get_strings(process, "env", diagnostics, &variables));
    TRY(bundle_get_strings(process, "args", diagnostics, &arguments));
    const char *home = environment_lookup(variables.items, "HOME");
    creation->setup.home = path_join("/", home ? home : "root");
    SupervisorConfig config = {.kind = SUPERVISOR_CONTAINER,
                               .policy = policy,
                               .environment = variables.items,
                               .arguments = arguments.items};
    TRY(supervisor_take_secrets(supervisor, &config, diagnostics));
    supervisor->masks.environment = nullptr; /* `variables` is about to be freed */
    if (supervisor->needs_trust)
        TRY(plan_trust(creation, variables.items));
    TRY(save_variable_changes(creation, variables.items, &supervisor->environment));
    bundle_put(process, "args", &supervisor->arguments);
    bundle_put(process, "env", &supervisor->environment);
    return 0;
}

/* Writes a masked copy of the bundle into the state directory. The engine's own stays as it is. */
static int rewrite_bundle(Creation *creation, const char *bundle)
{
    Policy *policy;
    TRY(container_load_policy(creation->lookup.settings, &creation->diagnostics, &policy));
    TRY(save_state_file(creation, "settings.json",
                        policy->texts.len ? buffer_bytes(policy->texts.items) : bytes_from_string("{}")));
    TRY(bundle_relocate(creation->config.root, bundle, &creation->diagnostics));
    TRY(mask_process(creation, policy));
    AUTO(free) char *text = check_alloc(cJSON_PrintUnformatted(creation->config.root));
    invocation_set(creation->call, "bundle", "b", creation->setup.state_directory);
    return save_state_file(creation, "config.json", bytes_from_string(text));
}

/* Lets the daemon tell which of the container's variables are exposed, also under later settings. */
static int save_variable_names(Creation *creation)
{
    AUTO(strings_clear) Strings names = {};
    const Policy *policy = creation->setup.listener.supervisor.masks.policy;
    const cJSON *entry;
    cJSON_ArrayForEach(entry, json_get(creation->config.root, "process.env")) {
        Bytes name = {entry->valuestring, entry->valuestring ? strcspn(entry->valuestring, "=") : 0};
        if (name.len > 0 && !(policy && credentials_find_variable(&policy->credentials, name)))
            strings_append_owned(&names, bytes_copy(name));
    }
    TRY_OR(&creation->diagnostics,
           pod_state_put_names(creation->setup.pod_id, creation->lookup.container, &names),
           "cannot write to " STATE_DIRECTORY);
    return 0;
}

/* Runs the real runtime, and finds the first process and the cgroup of a container that is to be guarded. */
static int run_real_runtime(Creation *creation)
{
    Diagnostics *diagnostics = &creation->diagnostics;
    ContainerSetup *setup = &creation->setup;
    const char *option = invocation_get_option(&creation->call->after, "pid-file", nullptr);
    AUTO(free)
    char *pid_file = option ? path_make_absolute(option) : path_join(setup->state_directory, "pid");
    invocation_set(creation->call, "pid-file", nullptr, pid_file);
    if (invocation_run(creation->call) != 0)
        return -ECHILD;
    TRY(save_state_file(creation, CREATED_MARKER_FILE, bytes_from_string("")));
    if (!creation->lookup.enforced)
        return 0;

    AUTO(buffer_clear) Buffer text = {};
    AUTO(free) char *name = nullptr;
    AUTO(free) char *own_name = nullptr;
    TRY_OR(diagnostics, file_read(pid_file, KIB, &text), "cannot read %s", pid_file);
    setup->pid = (pid_t)strtol(buffer_bytes(&text).data, nullptr, 10);
    TRY_OR(diagnostics, cgroup_name_of(setup->pid, &name), "cannot find the container's cgroup (version 2)");
    TRY(cgroup_find(name, diagnostics, &setup->cgroup));
    const char *pod = creation->lookup.pod.cgroup;
    if (cgroup_name_of(0, &own_name) < 0 || streq(name, own_name) || setup->cgroup.level == 0)
        return diagnostics_set_error(diagnostics, -EINVAL, "the container needs a cgroup of its own");
    if (pod && !path_strip_prefix(setup->cgroup.path, pod))
        return diagnostics_set_error(diagnostics, -EINVAL, "the container is not below its pod's cgroup, %s",
                                     pod);
    return 0;
}

/* Nobody reads a runtime's standard error after a success, so warnings go to the event log. */
static void log_warnings(Event event, Diagnostics *diagnostics)
{
    event.action = "deny";
    event.kind = "env";
    event.target = "the container";
    VEC_EACH(warning, &diagnostics->warnings) {
        event.rule = *warning;
        log_event(&event);
    }
    strings_clear(&diagnostics->warnings);
}

/* Does not return if the process becomes the container's supervisor. */
static int create_container(Creation *creation)
{
    Diagnostics *diagnostics = &creation->diagnostics;
    ContainerSetup *setup = &creation->setup;
    const PolicyLookup *lookup = &creation->lookup;
    const char *option = invocation_get_option(&creation->call->after, "bundle", "b");
    AUTO(free) char *bundle = path_make_absolute(option ? option : ".");
    AUTO(free) char *config_path = path_join(bundle, "config.json");
    TRY(bundle_read(config_path, diagnostics, &creation->config));
    TRY(policy_lookup_run(creation->call, creation->config.root, diagnostics, &creation->lookup));
    setup->pod_id = lookup->pod.id;
    setup->listener.origin =
        (Event){.session = lookup->pod.name ? lookup->pod.name : creation->call->operands.items[0],
                .pod = lookup->pod.pod,
                .namespace = lookup->pod.namespace,
                .container = lookup->container ? xstrdup(lookup->container) : nullptr};
    if (lookup->enforced)
        TRY(rewrite_bundle(creation, bundle));
    if (setup->pod_id)
        TRY(save_variable_names(creation));
    json_clear(&creation->config);
    TRY(run_real_runtime(creation));
    int r = lookup->enforced ? container_guard(setup, diagnostics) : 0;
    log_warnings(setup->listener.origin, diagnostics);
    if (r <= 0)
        return r;
    TRY(container_start_supervisor(setup, diagnostics));
    redirect_listener_run(&setup->listener, setup->channel, diagnostics);
}

int runtime_create_container(RuntimeArguments *call, const char *directory, Diagnostics *diagnostics)
{
    AUTO(close) int channel = -1;
    pid_t child = process_spawn(nullptr, SPAWN_CHANNEL, &channel);
    if (child == 0) {
        static Creation creation;
        creation = (Creation){.call = call, .setup = {.state_directory = directory, .channel = channel}};
        int r = create_container(&creation);
        message_send_result(creation.setup.channel, r, &creation.diagnostics);
        _exit(EXIT_SUCCESS);
    }
    TRY_OR(diagnostics, child, "cannot start a process");
    return message_await_result(channel, "the proxy", diagnostics, nullptr);
}
