#include "runtime/main.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "base/path.h"
#include "container/state.h"
#include "guard/session_record.h"
#include "masking/environment.h"
#include "masking/trust_store.h"
#include "os/environment_list.h"
#include "os/file.h"
#include "proxy/transport/tls.h"
#include "runtime/bundle.h"
#include "runtime/create.h"

static int handle_create(RuntimeArguments *call, const char *directory, Diagnostics *diagnostics)
{
    if (invocation_get_option(&call->after, "config", nullptr))
        return diagnostics_set_error(diagnostics, -EINVAL,
                                     "--config is not supported; name the file config.json");
    if (access(directory, F_OK) == 0 && runtime_run_subcommand(call, "state", nullptr))
        return diagnostics_set_error(diagnostics, -EEXIST, "the container %s exists already",
                                     call->operands.items[0]);
    container_remove(directory);
    (void)mkdir(CONTAINERS_DIRECTORY, 0711);
    TRY_OR(diagnostics, negative_errno(mkdir(directory, 0711)), "cannot make %s", directory);
    /* The chart's build brings its own OpenSSL, whose default roots need not exist on this node. */
    const char *roots = access(tls_roots_file(), R_OK) < 0 ? trust_find_system_roots(-1) : nullptr;
    if (roots)
        setenv("SSL_CERT_FILE", roots, false);

    int r = runtime_create_container(call, directory, diagnostics);
    if (r >= 0)
        return 0;
    AUTO(free) char *created = path_join(directory, CREATED_MARKER_FILE);
    if (access(created, F_OK) == 0)
        runtime_run_subcommand(call, "delete", "--force");
    container_remove(directory);
    return r;
}

/* The engine makes the process from its own copy of the container's variables, secrets and all. */
static int rewrite_process(cJSON *process, const char *directory, Diagnostics *diagnostics)
{
    static Masks masks;
    AUTO(free) char *settings = path_join(directory, "settings.json");
    AUTO(free) char *changes_path = path_join(directory, "variables");
    AUTO(strings_clear) Strings changes = {};
    AUTO(strings_clear) Strings environment = {};
    AUTO(strings_clear) Strings arguments = {};
    AUTO(vec_free) StringRefList variables = {};
    AUTO(vec_free) StringRefList original_arguments = {};
    Policy *policy;
    TRY(container_load_policy(settings, diagnostics, &policy));
    TRY_OR(diagnostics, environment_load(changes_path, &changes), "cannot read %s", changes_path);
    TRY(bundle_get_strings(process, "env", diagnostics, &variables));
    TRY(bundle_get_strings(process, "args", diagnostics, &original_arguments));
    /* The proxy variables stay unless the changes unset them. */
    masks = (Masks){.policy = policy,
                    .store = store_new(),
                    .environment = variables.items,
                    .keeps_proxy_variables = true};
    TRY(environment_join(&masks, &changes, diagnostics, &environment));
    TRY(environment_take_arguments(masks.store, original_arguments.items, diagnostics, &arguments));
    bundle_put(process, "env", &environment);
    bundle_put(process, "args", &arguments);
    return 0;
}

static int handle_exec(RuntimeArguments *call, const char *directory, Diagnostics *diagnostics)
{
    const char *path = invocation_get_option(&call->after, "process", "p");
    AUTO(free) char *settings = path_join(directory, "settings.json");
    AUTO(json_clear) JsonDocument process = {};
    if (access(directory, F_OK) < 0)
        return diagnostics_set_error(diagnostics, -ENOENT, "%s is not a container that this runtime made",
                                     call->operands.items[0]);
    if (access(settings, F_OK) < 0)
        return runtime_exec(call, diagnostics);
    if (invocation_get_option(&call->after, "env", "e"))
        return diagnostics_set_error(diagnostics, -EINVAL, "--env would not be masked; use --process");
    if (!path) /* the runtime takes the variables from our bundle */
        return runtime_exec(call, diagnostics);

    TRY(bundle_read(path, diagnostics, &process));
    TRY(rewrite_process(process.root, directory, diagnostics));
    AUTO(free) char *text = check_alloc(cJSON_PrintUnformatted(process.root));
    int fd = negative_errno(memfd_create("process", 0));
    TRY_OR(diagnostics, fd, "cannot store the process");
    TRY_OR(diagnostics, fd_write_all(fd, bytes_from_string(text)), "cannot store the process");
    AUTO(free) char *rewritten = fd_path(fd);
    invocation_set(call, "process", "p", rewritten);
    return runtime_exec(call, diagnostics);
}

static int handle_delete(RuntimeArguments *call, const char *directory, Diagnostics *)
{
    if (invocation_run(call) != 0)
        return -ECHILD;
    container_remove(directory);
    return 0;
}

typedef int (*SubcommandHandler)(RuntimeArguments *call, const char *directory, Diagnostics *diagnostics);

/* Calls `handle` with the container's state directory. */
static int run_handler(SubcommandHandler handle, RuntimeArguments *call, Diagnostics *diagnostics)
{
    const char *root = invocation_get_option(&call->before, "root", nullptr);
    if (call->operands.len == 0 || strchr(call->operands.items[0], '/'))
        return diagnostics_set_error(diagnostics, -EINVAL, "%s needs the ID of a container",
                                     call->subcommand);
    if (geteuid() != 0)
        return diagnostics_set_error(diagnostics, -EPERM, "guarding a container needs root");
    /* An ID is unique only under one --root. */
    AUTO(free)
    char *directory = xasprintf(CONTAINERS_DIRECTORY "/%" PRIx64 "-%s", shared_policy_id(root ? root : ""),
                                call->operands.items[0]);
    return handle(call, directory, diagnostics);
}

static int run_subcommand(RuntimeArguments *call, Diagnostics *diagnostics)
{
    static const struct {
        const char *name;
        SubcommandHandler handle;
    } SUBCOMMANDS[] = {
        {"create", handle_create}, {"exec", handle_exec}, {"delete", handle_delete}, {"run"}, {"restore"}};
    ARRAY_EACH(subcommand, SUBCOMMANDS) {
        if (!call->subcommand || !streq(call->subcommand, subcommand->name))
            continue;
        if (!subcommand->handle)
            return diagnostics_set_error(diagnostics, -ENOTSUP,
                                         "%s leaves no moment to guard the container; use create and start",
                                         subcommand->name);
        return run_handler(subcommand->handle, call, diagnostics);
    }
    return runtime_exec(call, diagnostics);
}

int runtime_main(const char *name, char **arguments)
{
    static RuntimeArguments call;
    AUTO(diagnostics_clear) Diagnostics diagnostics = {};
    int r = invocation_parse(name, arguments, &diagnostics, &call);
    if (r >= 0)
        r = run_subcommand(&call, &diagnostics);
    if (r < 0 && r != -ECHILD) /* else the real runtime has printed the cause */
        runtime_report_error(&call, diagnostics.error ? diagnostics.error : strerror(-r));
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
