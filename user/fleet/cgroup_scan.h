/* Finds the cgroups that the daemon can guard, below `root`, the directory of the root cgroup. Each directory
 * is added to `inotify_fd` (-1 for none) before it is read, so that no new cgroup is missed. A scan fails
 * only for a transient error; a directory that has been removed counts as empty. */
#pragma once

#include "os/cgroup.h"
#include "policy/paths/glob.h"

constexpr size_t POD_UID_SIZE = 37;

typedef struct {
    Cgroup cgroup;
    char uid[POD_UID_SIZE]; /* empty unless it is a pod */
} CgroupMatch;

typedef VEC(CgroupMatch) CgroupMatchList;

/* `globs` has one glob for each of the `count` components of a path. */
int cgroup_scan_match(int inotify_fd, const char *root, const Glob *globs, size_t count,
                      CgroupMatchList *into);
/* Finds the pods and their parent cgroup, by the names of the kubelet's cgroupfs and systemd drivers. */
int cgroup_scan_pods(int inotify_fd, const char *root, CgroupMatchList *into);
void cgroup_match_list_clear(CgroupMatchList *matches);
#define cgroup_match_list_clear_auto cgroup_match_list_clear
