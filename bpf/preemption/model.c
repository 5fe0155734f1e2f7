/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Returns the kernel's preempt_dynamic_mode, or a negative number. It runs once, and attaches to nothing. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual BSD/GPL";

int read_mode(void *context);
SEC("syscall") int read_mode(void *context)
{
    char symbol[] = "preempt_dynamic_mode";
    __u64 address = 0;
    int mode = -1;
    if (bpf_kallsyms_lookup_name(symbol, sizeof(symbol), 0, &address) ||
        bpf_probe_read_kernel(&mode, sizeof(mode), (void *)address)) /* NOLINT(performance-no-int-to-ptr) */
        return -1;
    return mode;
}
