#include "fleet/cgroup_scan.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/inotify.h>

#include "base/path.h"
#include "os/file.h"
#include "os/retry.h"

/* If the node is itself a container, as in kind, the pods' parent is not directly below the root. */
static constexpr unsigned MAX_SEARCH_DEPTH = 4;

/* Omits credguard's own cgroups, which no rule may select. */
static int list_child_cgroups(int inotify_fd, const char *path, DirectoryListing *ret)
{
    inotify_add_watch(inotify_fd, path, IN_CREATE | IN_ONLYDIR);
    int r = listing_read(AT_FDCWD, path, ret);
    size_t count = 0;
    VEC_EACH(entry, &ret->entries)
        if (entry->type == DT_DIR && !skip_prefix(entry->name, OWN_CGROUP_PREFIX))
            ret->entries.items[count++] = *entry;
    ret->entries.len = count;
    return error_is_transient(r) ? r : 0;
}

int cgroup_scan_match(int inotify_fd, const char *root, const Glob *globs, size_t count,
                      CgroupMatchList *into)
{
    AUTO(listing_clear) DirectoryListing listing = {};
    TRY(list_child_cgroups(inotify_fd, root, &listing));
    VEC_EACH(entry, &listing.entries) {
        if (!glob_match(globs, bytes_from_string(entry->name)))
            continue;
        AUTO(free) char *path = path_join(root, entry->name);
        if (count > 1)
            TRY(cgroup_scan_match(inotify_fd, path, globs + 1, count - 1, into));
        else
            VEC_PUSH(into, (CgroupMatch){.cgroup = {.path = TAKE(path), .id = entry->inode}});
    }
    return 0;
}

/* `name` is "pod1234-..." or "kubepods-burstable-pod1234_....slice". */
static bool parse_pod_uid(const char *name, char uid[POD_UID_SIZE])
{
    const char *dash = strstr(name, "-pod"), *start = dash ? dash + strlen("-pod") : skip_prefix(name, "pod");
    size_t length = start ? strspn(start, "0123456789abcdef-_") : 0;
    if (length < 32 || length >= POD_UID_SIZE)
        return false;
    for (size_t i = 0; i < length; i++)
        uid[i] = (char)(start[i] == '_' ? '-' : start[i]);
    return true;
}

/* `pod_level` is 1 for the pods' parent, 2 for a QoS class below it, and 0 elsewhere. */
static int find_pods(int inotify_fd, const char *directory, unsigned depth, unsigned pod_level,
                     CgroupMatchList *into)
{
    AUTO(listing_clear) DirectoryListing listing = {};
    TRY(list_child_cgroups(depth == 0 || pod_level ? inotify_fd : -1, directory, &listing));
    VEC_EACH(entry, &listing.entries) {
        AUTO(free) char *path = path_join(directory, entry->name);
        CgroupMatch match = {.cgroup.id = entry->inode};
        bool is_parent =
            !pod_level && (streq(entry->name, "kubepods") ||
                           bytes_has_suffix_nocase(bytes_from_string(entry->name), "kubepods.slice"));
        bool is_pod = pod_level && parse_pod_uid(entry->name, match.uid);
        if (is_parent || is_pod)
            VEC_PUSH(into, match)->cgroup.path = xstrdup(path);
        if (is_parent || (pod_level == 1 && !is_pod))
            TRY(find_pods(inotify_fd, path, depth + 1, pod_level + 1, into));
    }
    VEC_EACH(entry, &listing.entries) {
        if (into->len > 0 || depth >= MAX_SEARCH_DEPTH)
            break;
        AUTO(free) char *path = path_join(directory, entry->name);
        TRY(find_pods(inotify_fd, path, depth + 1, 0, into));
    }
    return 0;
}

int cgroup_scan_pods(int inotify_fd, const char *root, CgroupMatchList *into)
{
    return find_pods(inotify_fd, root, 0, 0, into);
}

void cgroup_match_list_clear(CgroupMatchList *matches)
{
    VEC_EACH(match, matches)
        cgroup_clear(&match->cgroup);
    free(matches->items);
}
