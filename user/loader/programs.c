#include "loader/programs.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <malloc.h>

#include "guard.skel.h"
#include "loader/btf.h"
#include "loader/health.h"
#include "loader/libbpf_log.h"
#include "loader/preemption.h"
#include "loader/self_test.h"
#include "os/file.h"

#define STAGING "staging"

DEFINE_AUTO(struct programs *, programs__destroy)
DEFINE_AUTO(struct bpf_link *, bpf_link__destroy)

typedef enum {
    ATTACH_LSM,
    ATTACH_FMOD_RET, /* where `bpf` is not an active LSM, so that its hooks never run */
} AttachMethod;

char *programs_build(void)
{
    size_t size;
    const char *object = programs__elf_bytes(&size);
    uint64_t hash = size;
    for (size_t at = 0; at < size; at += sizeof(hash)) {
        uint64_t word = 0;
        memcpy(&word, object + at, size_min(sizeof(word), size - at));
        hash = hash_add(hash, word);
    }
    return xasprintf("programs-%016llx", (unsigned long long)hash);
}

/* A kernel without these has no such operation, or another hook checks it. */
static bool is_optional(const char *hook)
{
    return skip_prefix(hook, "path_") || streq(hook, "inode_set_acl") || streq(hook, "inode_remove_acl") ||
           streq(hook, "inode_file_setattr") || streq(hook, "file_ioctl_compat") ||
           streq(hook, "key_permission");
}

static char *get_function_name(AttachMethod method, const char *hook)
{
    if (method == ATTACH_LSM)
        return xasprintf("bpf_lsm_%s", hook);
    return xasprintf("security_%s", streq(hook, "bprm_check_security") ? "bprm_check" : hook);
}

static int count_hook_parameters(const struct btf *btf, AttachMethod method, const char *hook)
{
    AUTO(free) char *function = get_function_name(method, hook);
    return btf_types_parameter_count(btf, function);
}

static int set_attach_target(struct bpf_program *program, const struct btf *btf, AttachMethod method,
                             Diagnostics *diagnostics)
{
    const char *hook = skip_prefix(bpf_program__section_name(program), "lsm/");
    if (!hook)
        return 0;
    AUTO(free) char *function = get_function_name(method, hook);
    bool exists = btf_types_parameter_count(btf, function) >= 0;
    if (!exists && is_optional(hook))
        return bpf_program__set_autoload(program, false);
    if (!exists)
        return diagnostics_set_error(diagnostics, -ENOTSUP, "this kernel has no %s to attach to", function);
    if (method == ATTACH_LSM)
        return 0;
    TRY(bpf_program__set_type(program, BPF_PROG_TYPE_TRACING));
    TRY(bpf_program__set_expected_attach_type(program, BPF_MODIFY_RETURN));
    return bpf_program__set_attach_target(program, 0, function);
}

/* libbpf reuses a map that is pinned already, and pins one that it creates. */
static int set_pin_path(struct bpf_map *map, const char *name)
{
    AUTO(free) char *path = pin_path(name);
    return bpf_map__set_pin_path(map, path);
}

/* Frees `kernel`. */
static int load_programs(struct btf *kernel, AttachMethod method, Diagnostics *diagnostics,
                         struct programs **ret)
{
    AUTO(btf__free) struct btf *btf = kernel;
    AUTO(programs__destroy) struct programs *programs = programs__open();
    TRY_OR(diagnostics, libbpf_get_errno(programs), "cannot open the BPF programs");
    programs->rodata->has_cast = btf_types_parameter_count(btf, "bpf_rdonly_cast") > 0;
    programs->rodata->has_path_hooks = count_hook_parameters(btf, method, "path_rename") > 0;
    programs->rodata->rename_has_flags = count_hook_parameters(btf, method, "inode_rename") == 5;
    programs->rodata->setattr_has_idmap = count_hook_parameters(btf, method, "inode_setattr") == 3;
    programs->rodata->uses_fmod_ret = method == ATTACH_FMOD_RET;
    struct bpf_program *program;
    bpf_object__for_each_program(program, programs->obj)
        TRY_OR(diagnostics, set_attach_target(program, btf, method, diagnostics), "cannot prepare %s",
               bpf_program__name(program));

    TRY(bpf_map__set_max_entries(programs->maps.pool, (uint32_t)libbpf_num_possible_cpus() + POOL_SPARE));
    TRY(set_pin_path(programs->maps.policies, "policies"));
    TRY(set_pin_path(programs->maps.sessions, "sessions"));
    TRY(set_pin_path(programs->maps.events, "events"));
    TRY(set_pin_path(programs->maps.bss, "shared"));
    btf__free(TAKE(btf)); /* libbpf reads a copy of its own, and each takes 5 MiB */
    malloc_trim(0);
    int r = programs__load(programs);
    if (r < 0)
        return libbpf_log_report(diagnostics, r);
    *ret = TAKE(programs);
    return 0;
}

static int attach_program(struct bpf_program *program, Diagnostics *diagnostics)
{
    const char *name = bpf_program__name(program);
    AUTO(free) char *pin = xasprintf(STAGING "/%s", name);
    AUTO(free) char *path = pin_path(pin);
    if (!bpf_program__autoload(program))
        return 0;
    AUTO(bpf_link__destroy) struct bpf_link *link = bpf_program__attach_trace(program);
    TRY_OR(diagnostics, libbpf_get_errno(link), "cannot attach to %s", name + strlen("on_"));
    return bpf_link__pin(link, path);
}

static int stage_programs(Pins *pins, struct btf *btf, AttachMethod method, Diagnostics *diagnostics)
{
    AUTO(programs__destroy) struct programs *programs = NULL;
    TRY(load_programs(btf, method, diagnostics, &programs));
    if (!pins->shared)
        TRY_OR(diagnostics, pins_open_maps(pins), "cannot open the new maps");
    if (!pins->shared->seed) {
        arc4random_buf(&pins->shared->cache_generation, sizeof(pins->shared->cache_generation));
        arc4random_buf(&pins->shared->seed, sizeof(pins->shared->seed));
    }
    struct bpf_program *program;
    bpf_object__for_each_program(program, programs->obj) TRY_OR(
        diagnostics, attach_program(program, diagnostics), "cannot pin %s", bpf_program__name(program));
    /* The model may have changed during the load. From here on, on_file_open() keeps it from changing. */
    if (method == ATTACH_FMOD_RET)
        TRY(preemption_check_model(diagnostics));
    return self_test_run(pins, diagnostics);
}

/* If the kernel refuses an LSM program to root, that is its policy, and no other attach method is tried. */
static int choose_attach_method(const struct btf *btf, Diagnostics *diagnostics, AttachMethod *ret)
{
    if (!btf)
        return diagnostics_set_error(diagnostics, -ENOTSUP, "this kernel has no BTF (CONFIG_DEBUG_INFO_BTF)");
    int hook = btf__find_by_name_kind(btf, "bpf_lsm_file_open", BTF_KIND_FUNC);
    if (hook > 0) {
        static const struct bpf_insn ALLOW[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                                {.code = BPF_JMP | BPF_EXIT}};
        struct bpf_prog_load_opts options = {
            .sz = sizeof(options), .expected_attach_type = BPF_LSM_MAC, .attach_btf_id = (uint32_t)hook};
        AUTO(close)
        int fd = bpf_prog_load(BPF_PROG_TYPE_LSM, "probe", "Dual BSD/GPL", ALLOW, COUNT(ALLOW), &options);
        if (fd < 0)
            return diagnostics_set_error(diagnostics, fd, "this kernel refuses BPF-LSM programs (%s)",
                                         strerror(-fd));
    }
    AUTO(buffer_clear) Buffer active = {};
    buffer_add_byte(&active, ',');
    bool listed = file_read("/sys/kernel/security/lsm", 4 * KIB, &active) >= 0;
    buffer_add_byte(&active, ',');
    *ret = hook < 0 || (listed && !strstr(active.data, ",bpf,")) ? ATTACH_FMOD_RET : ATTACH_LSM;
    return *ret == ATTACH_FMOD_RET ? preemption_check_model(diagnostics) : 0;
}

int programs_check(Diagnostics *diagnostics)
{
    AUTO(free) char *loaded = pin_path("shared");
    libbpf_set_print(NULL);
    if (access(loaded, F_OK) == 0)
        return health_check_preemption(diagnostics);
    AUTO(btf__free) struct btf *btf = btf__load_vmlinux_btf();
    return choose_attach_method(btf, diagnostics, &(AttachMethod){});
}

static int install_programs(Pins *pins, const char *build, Diagnostics *diagnostics)
{
    AUTO(btf__free) struct btf *btf = btf__load_vmlinux_btf();
    AttachMethod method = ATTACH_LSM;
    TRY(choose_attach_method(btf, diagnostics, &method));

    AUTO(free) char *top = pin_path("");
    AUTO(free) char *staging = pin_path(STAGING);
    AUTO(free) char *build_path = pin_path(build);
    (void)mkdir(top, 0700);
    TRY_OR(diagnostics, negative_errno(mkdir(staging, 0700)), "cannot make %s", staging);
    TRY(stage_programs(pins, TAKE(btf), method, diagnostics));
    TRY_OR(diagnostics, negative_errno(rename(staging, build_path)), "cannot make %s", build_path);

    AUTO(listing_clear) DirectoryListing listing = {};
    TRY_OR(diagnostics, listing_read(AT_FDCWD, top, &listing), "cannot list %s", top);
    VEC_EACH(entry, &listing.entries)
        if (skip_prefix(entry->name, "programs-") && !streq(entry->name, build))
            pin_remove(entry->name);
    return 0;
}

int programs_ensure(Pins *pins, Diagnostics *diagnostics)
{
    AUTO(free) char *build = programs_build();
    AUTO(free) char *path = pin_path(build);
    bool is_first_load = !pins->shared;
    if (!is_first_load && access(path, F_OK) == 0)
        return 0;

    libbpf_log_listen();
    pin_remove(is_first_load ? "" : STAGING); /* the incomplete pins of a process that was killed */
    int r = install_programs(pins, build, diagnostics);
    if (r < 0)
        pin_remove(is_first_load ? "" : STAGING);
    return r;
}
