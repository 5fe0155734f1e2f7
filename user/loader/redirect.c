#include "loader/redirect.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/path.h"
#include "capture.skel.h"
#include "loader/libbpf_log.h"
#include "loader/pins.h"

#define MAX_PENDING 8192

struct Redirect {
    struct sockets *sockets;
    struct ring_buffer *ring;
    VEC(struct redirect_notice) pending;
};

static int on_notice(void *context, void *data, size_t size)
{
    Redirect *redirect = context;
    /* Drop the older half: redirect_take() is never called for a connection that was aborted early. */
    if (redirect->pending.len == MAX_PENDING) {
        redirect->pending.len /= 2;
        memcpy(redirect->pending.items, redirect->pending.items + redirect->pending.len,
               redirect->pending.len * sizeof(struct redirect_notice));
    }
    if (size == sizeof(struct redirect_notice))
        VEC_PUSH(&redirect->pending, *(struct redirect_notice *)data);
    return 0;
}

int redirect_load(Diagnostics *diagnostics, Redirect **ret)
{
    AUTO(redirect_free) Redirect *redirect = NEW(Redirect);
    libbpf_log_listen();
    redirect->sockets = sockets__open_and_load();
    if (!redirect->sockets)
        return libbpf_log_report(diagnostics, negative_errno(-1));
    redirect->ring =
        ring_buffer__new(bpf_map__fd(redirect->sockets->maps.notices), on_notice, redirect, NULL);
    TRY_OR(diagnostics, libbpf_get_errno(redirect->ring), "cannot map a ring buffer");
    *ret = TAKE(redirect);
    return 0;
}

int redirect_attach(Redirect *redirect, const Cgroup *cgroup, const char *name, Diagnostics *diagnostics)
{
    AUTO(free) char *pins = pin_path(name);
    AUTO(close) int directory = negative_errno(open(cgroup->path, O_RDONLY | O_CLOEXEC));
    TRY_OR(diagnostics, directory, "cannot open %s", cgroup->path);
    TRY_OR(diagnostics, negative_errno(mkdir(pins, 0700)), "cannot make %s", pins);
    struct bpf_program *program;
    bpf_object__for_each_program(program, redirect->sockets->obj)
    {
        AUTO(free) char *path = path_join(pins, bpf_program__name(program));
        struct bpf_link *link = bpf_program__attach_cgroup(program, directory);
        int r = link ? bpf_link__pin(link, path) : negative_errno(-1);
        bpf_link__destroy(link);
        TRY_OR(diagnostics, r, "cannot attach %s to %s", bpf_program__section_name(program), cgroup->path);
    }
    return 0;
}

void redirect_free(Redirect *redirect)
{
    if (!redirect)
        return;
    ring_buffer__free(redirect->ring);
    sockets__destroy(redirect->sockets);
    free(redirect->pending.items);
    free(redirect);
}

struct redirect_config *redirect_config(const Redirect *redirect)
{
    return &redirect->sockets->bss->config;
}

bool redirect_take(Redirect *redirect, const Endpoint *source, Endpoint *ret)
{
    ring_buffer__consume(redirect->ring);
    for (size_t i = redirect->pending.len; i-- > 0;) {
        struct redirect_notice *notice = &redirect->pending.items[i];
        if (notice->source.port != htons(source->port) ||
            memcmp(notice->source.address, &source->address, sizeof(source->address)) != 0)
            continue;
        memcpy(&ret->address, notice->original_destination.address, sizeof(ret->address));
        ret->port = ntohs(notice->original_destination.port);
        memmove(notice, notice + 1, (--redirect->pending.len - i) * sizeof(*notice));
        return true;
    }
    return false;
}
