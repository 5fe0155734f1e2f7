#include "sandbox/mount_watch.h"

#include "base/path.h"
#include "os/file.h"
#include "policy/paths/symlinks.h"

/* A denied name that becomes a link, or points somewhere new, brings its target under the rule. */
static bool is_denied_link(const MountTree *tree, const char *directory, const char *name)
{
    AUTO(free) char *path = path_join(directory, name);
    PathMatch match;
    rule_tree_match(tree->plan.paths, path, &match);
    return (path_access(&match) == ACCESS_NONE ||
            rule_tree_get_subtree_effects(tree->plan.paths, &match).by_position & EFFECTS_HIDE) &&
           entry_type(AT_FDCWD, path) == DT_LNK;
}

int mount_watch_handle_event(MountTree *tree, const struct inotify_event *event)
{
    tree->needs_rescan |= (event->mask & IN_Q_OVERFLOW) != 0;
    if (event->wd < 0 || (size_t)event->wd >= tree->watched_paths.len ||
        !tree->watched_paths.items[event->wd])
        return 0;
    if (event->mask & IN_IGNORED)
        free(TAKE(tree->watched_paths.items[event->wd]));
    if (event->len == 0 || event->mask & IN_CLOSE_WRITE)
        return 0;
    AUTO(free) char *directory = xstrdup(tree->watched_paths.items[event->wd]);
    tree->needs_rescan |=
        event->mask & (IN_CREATE | IN_MOVED_TO) && is_denied_link(tree, directory, event->name);
    return mount_tree_revisit(tree, directory, event->name);
}

int rescan_if_needed(MountTree *tree)
{
    if (!EXCHANGE(tree->needs_rescan, false))
        return 0;
    TRY(rule_tree_follow_links(tree->plan.paths, tree->diagnostics));
    return mount_tree_revisit(tree, "/", NULL);
}
