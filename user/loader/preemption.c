#include "loader/preemption.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <sys/utsname.h>

#include "loader/btf.h"
#include "loader/libbpf_log.h"
#include "os/file.h"
#include "os/mount.h"
#include "preemption.skel.h"

DEFINE_AUTO(struct preemption *, preemption__destroy)

/* sched/preempt lists the models with the current one in parentheses: "none (voluntary) full". */
static char *read_model_from_debugfs(void)
{
    AUTO(close) int debugfs = mount_new("debugfs", nullptr, MOUNT_READ_ONLY);
    if (debugfs < 0)
        return nullptr;
    AUTO(close) int fd = openat(debugfs, "sched/preempt", O_RDONLY | O_CLOEXEC);
    AUTO(buffer_clear) Buffer text = {};
    if (fd < 0 || fd_read_all(fd, KIB, &text) < 0)
        return nullptr;
    Bytes rest = buffer_bytes(&text);
    bytes_split_next(&rest, '(');
    return rest.len > 0 ? bytes_copy(bytes_split_next(&rest, ')')) : nullptr;
}

/* Lockdown, which Secure Boot turns on, closes debugfs but still lets BPF read kernel memory. */
static char *read_model_from_memory(void)
{
    libbpf_log_listen();
    AUTO(preemption__destroy) struct preemption *reader = preemption__open_and_load();
    struct bpf_test_run_opts run = {.sz = sizeof(run)};
    if (!reader || bpf_prog_test_run_opts(bpf_program__fd(reader->progs.read_mode), &run) < 0 ||
        (int32_t)run.retval < 0)
        return nullptr;
    return btf_types_find_enumerator("preempt_dynamic_", (int32_t)run.retval);
}

/* Returns the model's name, which the caller frees, or NULL if it is unknown. */
static char *read_model(void)
{
    struct utsname system;
    if (uname(&system) < 0)
        return nullptr;
    if (strstr(system.version, " PREEMPT_RT"))
        return xstrdup("real-time");
    if (strstr(system.version, " PREEMPT "))
        return xstrdup("full or lazy");
    /* Without such a flag the model is fixed, and is none or voluntary. Truncation can remove the flag. */
    if (!strstr(system.version, "PREEMPT") && strlen(system.version) < sizeof(system.version) - 1)
        return xstrdup("none");
    char *model = read_model_from_debugfs();
    return model ? model : read_model_from_memory();
}

int preemption_check_model(Diagnostics *diagnostics)
{
    AUTO(free) char *model = read_model();
    if (model && (streq(model, "none") || streq(model, "voluntary")))
        return 0;
    return diagnostics_set_error(
        diagnostics, -ENOTSUP,
        "bpf is not an active LSM and the preemption model is %s, so the kernel could skip the "
        "guard's programs; add bpf to the lsm= boot option",
        model ? model : "unknown");
}
