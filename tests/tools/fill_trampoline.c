/* fill_trampoline FUNCTION
 * Attaches programs that allow everything until the kernel has no room for another on that function, prints
 * "full", and holds them until its input ends. */
#include <bpf/bpf.h>
#include <stdio.h>

#include "loader/btf.h"

int main(int count, char **arguments)
{
    static const struct bpf_insn ALLOW[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                            {.code = BPF_JMP | BPF_EXIT}};
    if (count != 2)
        return EXIT_FAILURE;
    AUTO(btf__free) struct btf *btf = btf__load_vmlinux_btf();
    bool lsm = skip_prefix(arguments[1], "bpf_lsm_") != NULL;
    struct bpf_prog_load_opts options = {
        .sz = sizeof(options),
        .expected_attach_type = lsm ? BPF_LSM_MAC : BPF_MODIFY_RETURN,
        .attach_btf_id = (uint32_t)btf__find_by_name_kind(btf, arguments[1], BTF_KIND_FUNC),
    };
    int r = 0;
    while (r >= 0) {
        r = bpf_prog_load(lsm ? BPF_PROG_TYPE_LSM : BPF_PROG_TYPE_TRACING, "crowd", "GPL", ALLOW,
                          COUNT(ALLOW), &options);
        if (r >= 0)
            r = bpf_raw_tracepoint_open(NULL, r);
    }
    puts(r == -E2BIG ? "full" : strerror(-r));
    (void)fflush(stdout);
    return getchar() != EOF;
}
