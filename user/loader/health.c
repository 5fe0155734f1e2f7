#include "loader/health.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/path.h"
#include "loader/pins.h"
#include "loader/preemption.h"
#include "os/file.h"

typedef struct {
    uint64_t miss_count;
    bool uses_fmod_ret;
} ProgramStatistics;

/* A link that is absent has been unpinned since its directory was listed. */
static int add_link(const char *path, ProgramStatistics *statistics)
{
    struct bpf_link_info link = {};
    struct bpf_prog_info program = {};
    AUTO(close) int link_fd = bpf_obj_get(path);
    if (link_fd < 0)
        return link_fd == -ENOENT ? 0 : link_fd;
    TRY(bpf_obj_get_info_by_fd(link_fd, &link, &(uint32_t){sizeof(link)}));
    AUTO(close) int program_fd = bpf_prog_get_fd_by_id(link.prog_id);
    TRY(program_fd);
    TRY(bpf_obj_get_info_by_fd(program_fd, &program, &(uint32_t){sizeof(program)}));
    statistics->miss_count += program.recursion_misses;
    if (link.type == BPF_LINK_TYPE_TRACING && link.tracing.attach_type == BPF_MODIFY_RETURN)
        statistics->uses_fmod_ret = true;
    return 0;
}

static int list_if_present(const char *directory, DirectoryListing *ret)
{
    int r = listing_read(AT_FDCWD, directory, ret);
    return r == -ENOENT ? 0 : r;
}

/* Adds the link of `only_program`, or with NULL every link, of one build's `directory`. */
static int add_build(const char *directory, const char *only_program, ProgramStatistics *statistics)
{
    AUTO(listing_clear) DirectoryListing listing = {};
    TRY(list_if_present(directory, &listing));
    VEC_EACH(entry, &listing.entries) {
        AUTO(free) char *path = path_join(directory, entry->name);
        if (!only_program || streq(entry->name, only_program))
            TRY(add_link(path, statistics));
    }
    return 0;
}

static int read_statistics(const char *only_program, ProgramStatistics *ret)
{
    AUTO(free) char *top = pin_path("");
    AUTO(listing_clear) DirectoryListing listing = {};
    *ret = (ProgramStatistics){};
    TRY(list_if_present(top, &listing));
    VEC_EACH(entry, &listing.entries) {
        AUTO(free) char *path = pin_path(entry->name);
        if (skip_prefix(entry->name, "programs-"))
            TRY(add_build(path, only_program, ret));
        if (streq(entry->name, "selection") && !only_program)
            TRY(add_link(path, ret));
    }
    return 0;
}

char *health_describe_misses(void)
{
    ProgramStatistics statistics;
    int r = read_statistics(nullptr, &statistics);
    if (r < 0)
        return xasprintf("cannot read the recursion misses of the guard's programs: %s", strerror(-r));
    if (statistics.miss_count == 0)
        return nullptr;
    return xasprintf("the kernel skipped the guard's programs %" PRIu64 " times (recursion misses), so "
                     "denied files may have been read; %s",
                     statistics.miss_count,
                     statistics.uses_fmod_ret ? "add bpf to the lsm= boot option" : "update the kernel");
}

int health_check_preemption(Diagnostics *diagnostics)
{
    ProgramStatistics statistics;
    int r = read_statistics("on_file_open", &statistics);
    if (r == -EACCES)
        return 0; /* this process is guarded, which pins_open() reports */
    TRY_OR(diagnostics, r, "cannot inspect the pinned programs");
    return statistics.uses_fmod_ret ? preemption_check_model(diagnostics) : 0;
}
