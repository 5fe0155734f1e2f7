#include "session/attach.h"

#include "guard/guard.h"
#include "os/account.h"
#include "os/file.h"
#include "supervisor/client.h"

/* Appends the name of each credential variable in the process's environment, unless its value is one of
 * `sentinels`. The preset's variables apply only to processes that credguard starts. */
static void add_exposed_variables(const Credentials *credentials, const Strings *sentinels, pid_t pid,
                                  Strings *into)
{
    AUTO(free) char *path = xasprintf("/proc/%d/environ", pid);
    AUTO(buffer_clear) Buffer environment = {.sensitive = true};
    if (pid == getpid() || file_read(path, 64 * MIB, &environment) < 0)
        return;
    for (Bytes rest = buffer_bytes(&environment); rest.len > 0;) {
        Bytes value = bytes_split_next(&rest, '\0');
        if (strings_contain(sentinels, value.data))
            continue;
        const Credential *rule = credentials_find_variable(credentials, bytes_split_next(&value, '='));
        if (rule && rule->source.scope != SCOPE_PRESET && value.len > 0)
            strings_add_unique(into, rule->name);
    }
}

static int check_members(const Cgroup *cgroup, const Credentials *credentials, bool keep_env,
                         Diagnostics *diagnostics)
{
    AUTO(vec_free) Pids members = {};
    AUTO(strings_clear) Strings exposed_names = {};
    AUTO(strings_clear) Strings sentinels = {};
    (void)supervisor_read_variables(cgroup->id, &sentinels);
    pid_t first_pid = 0;
    TRY_OR(diagnostics, cgroup_members(cgroup->path, &members), "cannot list the processes of %s",
           cgroup->path);
    VEC_EACH(pid, &members) {
        add_exposed_variables(credentials, &sentinels, *pid, &exposed_names);
        if (!first_pid && exposed_names.len > 0)
            first_pid = *pid;
    }
    AUTO(free) char *names = strings_join(&exposed_names, ", ");
    if (first_pid && !keep_env)
        return diagnostics_set_error(
            diagnostics, -EBUSY,
            "the cgroup holds %s (process %d), and attach cannot take a variable back; start the session "
            "with `credguard run`, or pass --keep-env to guard only files and the network",
            names, first_pid);
    if (first_pid)
        diagnostics_add_warning(diagnostics, "the cgroup holds %s, which stays readable there", names);
    return 0;
}

static int read_real_uid(pid_t pid, uid_t *ret)
{
    AUTO(free) char *path = xasprintf("/proc/%d/status", pid);
    AUTO(buffer_clear) Buffer status = {};
    TRY(file_read(path, MIB, &status));
    const char *field = strstr(buffer_bytes(&status).data, "\nUid:");
    if (!field)
        return -EBADMSG;
    *ret = (uid_t)strtoul(field + strlen("\nUid:"), nullptr, 10);
    return 0;
}

/* Returns 1 and sets *ret, or 0 if nothing indicates a user. */
static int find_member_uid(const Cgroup *cgroup, Diagnostics *diagnostics, uid_t *ret)
{
    AUTO(vec_free) Pids members = {};
    TRY_OR(diagnostics, cgroup_members(cgroup->path, &members), "cannot list the processes of %s",
           cgroup->path);
    bool has_members = false;
    *ret = 0;
    VEC_EACH(pid, &members) {
        uid_t uid = 0;
        int r = read_real_uid(*pid, &uid);
        if (*pid == getpid() || r == -ENOENT || r == -ESRCH)
            continue;
        TRY_OR(diagnostics, r, "cannot read the user ID of process %d", *pid);
        has_members = true;
        if (uid == 0)
            continue; /* such as sudo or sshd, beside the user's processes */
        if (*ret != 0 && *ret != uid)
            return diagnostics_set_error(
                diagnostics, -EINVAL,
                "%s has processes of user IDs %u and %u; name the user to guard with --user", cgroup->path,
                *ret, uid);
        *ret = uid;
    }
    if (has_members)
        return 1;
    struct stat status;
    TRY_OR(diagnostics, negative_errno(stat(cgroup->path, &status)), "cannot find the owner of %s",
           cgroup->path);
    *ret = status.st_uid;
    return status.st_uid != 0;
}

int session_find_user(const Cgroup *cgroup, Diagnostics *diagnostics, char **ret)
{
    uid_t uid = 0;
    const struct passwd *account = nullptr;
    *ret = nullptr;
    if (cgroup->level == 0)
        return 0; /* session_attach() refuses it */
    int found = find_member_uid(cgroup, diagnostics, &uid);
    if (found <= 0)
        return found;
    TRY(account_find(nullptr, diagnostics, &account));
    if (uid == (account ? account->pw_uid : geteuid()))
        return 0;
    account = getpwuid(uid);
    if (!account)
        return diagnostics_set_error(
            diagnostics, -EINVAL,
            "%s is used by user ID %u, which has no account; name the user to guard with --user",
            cgroup->path, uid);
    *ret = xstrdup(account->pw_name);
    diagnostics_add_warning(diagnostics, "guarding %s with the settings and home of its user, %s",
                            cgroup->path, *ret);
    return 0;
}

int session_attach(const Cgroup *cgroup, const Policy *policy, const AttachOptions *options,
                   Diagnostics *diagnostics)
{
    if (cgroup->level == 0)
        return diagnostics_set_error(diagnostics, -EINVAL,
                                     "the root cgroup holds the whole machine; make one for the session");
    TRY(check_members(cgroup, &policy->credentials, options->keep_env || options->audit, diagnostics));
    bool masks = !options->audit && !options->keep_env;
    VEC_EACH(rule, &policy->credentials.rules)
        if (masks && rule->masked && !getenv(rule->name))
            source_warn(diagnostics, rule->source,
                        "%s is not masked: attach was not given it (sudo --preserve-env=%s)", rule->name,
                        rule->name);
    GuardOptions guard_options = {
        .options = options->policy, .kind = SESSION_KIND_ATTACH, .audit = options->audit, .masks = masks};
    return guard_start(cgroup, policy, &guard_options, diagnostics);
}

int session_detach(const Cgroup *cgroup, Diagnostics *diagnostics)
{
    AUTO(pins_close) Pins pins = PINS_CLOSED;
    TRY(pins_open(false, diagnostics, &pins));
    TRY(guard_check_own(&pins, cgroup, diagnostics));
    bool had_policy = pins.shared && guard_end(&pins, cgroup->id);
    supervisor_stop_others(cgroup, NULL);
    guard_unload_if_idle(&pins);
    return had_policy ? 0 : diagnostics_set_error(diagnostics, -ENOENT, "%s is not attached", cgroup->path);
}
