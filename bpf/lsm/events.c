/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Counts refusals and sends them out as events. Nothing here can change a verdict. */
#include "bpf/lsm/guard.h"

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 19);
} events SEC(".maps");

static long append_path_step(__u32 index, struct context *context)
{
    struct scratch *scratch = context->scratch;
    scratch->depth = 0;
    scratch->walk_result = (__u32)walk_to_parent(scratch);
    if (scratch->depth > 0) {
        char *end = &scratch->event.text[scratch->event.size % (2 * EVENT_PATH_SIZE)];
        long size = bpf_probe_read_kernel_str(end, MATCH_NAME_SIZE,
                                              ADDRESS(PEEK(dentry, scratch->chain[0], d_name.name)));
        scratch->event.size += size > 0 ? (__u16)size : 0;
    }
    return scratch->walk_result != WALK_CONTINUE ||
           scratch->event.size - scratch->event.target_size >= EVENT_PATH_SIZE - 2 * MATCH_NAME_SIZE;
}

int append_path(struct scratch *scratch, __u64 mount, __u64 dentry);
GLOBAL int append_path(struct scratch *scratch, __u64 mount, __u64 dentry)
{
    if (!scratch || !dentry)
        return 0;
    scratch->at = (struct path_ref){mount, dentry};
    bpf_loop(MAX_PATH_DEPTH, append_path_step, &(struct context){scratch}, 0);
    if (scratch->walk_result == WALK_CONTINUE)
        scratch->event.text[scratch->event.size++ % (2 * EVENT_PATH_SIZE)] = 0;
    return 1;
}

/* In audit mode, one system call reaches several hooks. Only the first reports an event. */
INLINE bool is_repeat(const struct scratch *scratch)
{
    const struct access_request *request = &scratch->request;
    if (!request->path.dentry)
        return false;
    __u64 thread = bpf_get_current_pid_tgid(), name = 0;
    filter_dentry(request->path.dentry, &name);
    __u64 stage = request->stage == STAGE_OPEN && !scratch->match_result.has_namespace_path
                      ? STAGE_OPEN_BENEATH
                      : request->stage;
    __u64 key = hash_add(thread ^ name, scratch->event.cgroup << 1 | (request->kind == KIND_WRITE)) << 8;
    __u64 *recent = &shared.recent[hash_add(thread, scratch->event.cgroup) % RECENT_SLOTS], last = *recent;
    *recent = key | stage;
    return last >= key && last < (key | stage);
}

GLOBAL int report_event(struct scratch *scratch)
{
    if (!scratch)
        return 0;
    struct kernel_event *event = &scratch->event;
    struct counters *counted = &shared.counters[scratch->slot % MAX_SESSIONS];
    event->audit = scratch->flags & SESSION_AUDIT;
    if (scratch->flags & SESSION_SILENT || scratch->request.quiet || (event->audit && is_repeat(scratch)))
        return 0;
    __sync_fetch_and_add(event->audit ? &counted->audited : &counted->denied, 1);

    event->time = bpf_ktime_get_boot_ns();
    event->own_cgroup = bpf_get_current_cgroup_id();
    event->pid = (__u32)(bpf_get_current_pid_tgid() >> 32);
    event->uid = (__u32)bpf_get_current_uid_gid();
    event->kind = scratch->request.kind;
    event->target_size = 0;
    event->size = event->abstract;
    event->has_path = (__u8)append_path(scratch, scratch->target.mount, scratch->target.dentry);
    event->target_size = event->size;
    __u64 program = PEEK(mm_struct, PEEK(task_struct, bpf_get_current_task(), mm), exe_file);
    if (program)
        append_path(scratch, PEEK(file, program, f_path.mnt) - OFFSET(mount, mnt),
                    PEEK(file, program, f_path.dentry));

    __u64 size = __builtin_offsetof(struct kernel_event, text) + event->size % (2 * EVENT_PATH_SIZE);
    if (bpf_ringbuf_output(&events, event, size, 0))
        __sync_fetch_and_add(&counted->dropped, 1);
    return 0;
}
