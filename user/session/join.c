#include "session/join.h"

#include <fcntl.h>
#include <sys/prctl.h>

#include "guard/session_record.h"
#include "masking/environment.h"
#include "os/namespace.h"
#include "supervisor/client.h"

static int enter_network(const Record *record, Diagnostics *diagnostics)
{
    struct ucred supervisor;
    AUTO(close) int channel = supervisor_connect(record->proxy);
    if (getsockopt(channel, SOL_SOCKET, SO_PEERCRED, &supervisor, &(socklen_t){sizeof(supervisor)}) < 0)
        return diagnostics_set_error(diagnostics, -ESRCH, "the proxy of %s has stopped; attach again",
                                     record->cgroup);
    TRY_OR(diagnostics, namespace_join_network_of(supervisor.pid), "cannot enter the session's network");
    return 0;
}

int session_join(const char *name, const RunOptions *options, Diagnostics *diagnostics)
{
    static Masks masks;
    static Strings environment, arguments;
    AUTO(cgroup_clear) Cgroup cgroup = {};
    AUTO(record_clear) Record record = {};
    AUTO(diagnostics_clear) Diagnostics load_diagnostics = {}; /* attach has printed its warnings already */
    TRY(account_regain_root(options->account, "--cgroup", diagnostics));
    TRY(cgroup_find(name, diagnostics, &cgroup));
    if (record_load(cgroup.id, &record) < 0 || SESSION_KINDS[record.kind].is_run || !record.project)
        return diagnostics_set_error(diagnostics, -ENOENT,
                                     "%s is not attached, or this process is guarded itself", cgroup.path);

    if (record.audit) {
        for (char **argument = options->arguments; *argument; argument++)
            strings_append_owned(&arguments, xstrdup(*argument));
    } else {
        Policy *policy;
        if (record_load_policy(&record, &load_diagnostics, &policy) < 0)
            return diagnostics_set_error(diagnostics, -EINVAL, "%s", load_diagnostics.error);
        masks = (Masks){.policy = policy, .store = store_new()};
        AUTO(strings_clear) Strings sentinels = {};
        TRY_OR(diagnostics, supervisor_read_variables(cgroup.id, &sentinels),
               "cannot read the session's sentinels");
        TRY(environment_join(&masks, &sentinels, diagnostics, &environment));
        TRY(environment_take_arguments(masks.store, options->arguments, diagnostics, &arguments));
        VEC_PUSH(&environment, NULL);
        environ = environment.items;
    }
    VEC_PUSH(&arguments, NULL);
    if (record.proxy)
        TRY(enter_network(&record, diagnostics));
    TRY_OR(diagnostics, negative_errno(prctl(PR_SET_DUMPABLE, 0)), "cannot protect the process's memory");
    TRY_OR(diagnostics, cgroup_join(&cgroup), "cannot enter %s", cgroup.path);
    TRY_OR(diagnostics, drop_privileges(options->account), "cannot give up root");
    TRY(descriptors_keep_only(&options->kept_fds, diagnostics));
    diagnostics_flush(diagnostics);
    process_exec(arguments.items);
}
