#include "loader/cgroup_selector.h"

#include <stdio.h>

#include "loader/libbpf_log.h"
#include "selection.skel.h"

#define PIN "selection"
#define STAGING "selection-staged"

DEFINE_AUTO(struct selection *, selection__destroy)

void selectors_add(Selectors *selectors, uint64_t rule, const Glob *globs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct selector *added = VEC_PUSH(
            selectors,
            (struct selector){.rule = rule, .depth = (uint32_t)count, .below = (uint32_t)(count - 1 - i)});
        memcpy(added->tokens, globs[i].tokens, sizeof(added->tokens));
    }
}

static int load_and_attach(struct selection *selection, const Pins *pins, const Selectors *selectors)
{
    TRY(bpf_map__reuse_fd(selection->maps.sessions, pins->sessions));
    TRY(bpf_map__set_max_entries(selection->maps.selectors, (uint32_t)selectors->len));
    TRY(selection__load(selection));
    for (uint32_t i = 0; i < selectors->len; i++)
        TRY(bpf_map__update_elem(selection->maps.selectors, &i, sizeof(i), &selectors->items[i],
                                 sizeof(struct selector), BPF_ANY));
    return selection__attach(selection);
}

int cgroup_selector_set(const Pins *pins, uint64_t top, const Selectors *selectors, Diagnostics *diagnostics)
{
    if (selectors->len == 0) {
        cgroup_selector_remove();
        return 0;
    }
    libbpf_log_listen();
    AUTO(selection__destroy) struct selection *selection = selection__open();
    TRY_OR(diagnostics, libbpf_get_errno(selection), "cannot open the BPF programs");
    selection->rodata->top = top;
    int r = load_and_attach(selection, pins, selectors);
    if (r < 0)
        return libbpf_log_report(diagnostics, r);

    AUTO(free) char *staging = pin_path(STAGING);
    AUTO(free) char *final = pin_path(PIN);
    pin_remove(STAGING);
    TRY_OR(diagnostics, bpf_link__pin(selection->links.select_cgroup, staging), "cannot make %s", staging);
    TRY_OR(diagnostics, negative_errno(rename(staging, final)), "cannot make %s", final);
    return 0;
}

void cgroup_selector_remove(void)
{
    pin_remove(STAGING);
    pin_remove(PIN);
}
