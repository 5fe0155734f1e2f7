#include "policy/home_paths.h"

#include <limits.h>

#include "base/path.h"
#include "os/file.h"
#include "policy/paths/symlinks.h"
#include "policy/project_state.h"

static bool is_granted(const Policy *policy, const char *path)
{
    PathMatch match;
    rule_tree_match(&policy->paths, path, &match);
    return path_is_granted(&match);
}

bool home_path_is_hidden(const Policy *policy, const char *path)
{
    if (path_strip_prefix(policy->directories.home, path))
        return false;
    VEC_EACH(directory, &policy->view.hidden_directories)
        if (path_strip_prefix(path, *directory) && !streq(path, *directory))
            return true;
    return path_strip_prefix(path, policy->directories.home);
}

bool home_path_is_untrusted(const Policy *policy, const char *path)
{
    const char *state_directory = policy->directories.state_directory,
               *git_root = policy->directories.git_root;
    if (git_root && !path_strip_prefix(policy->directories.home, git_root) &&
        path_strip_prefix(path, git_root))
        return true;
    if (is_granted(policy, path) || path_strip_prefix(path, state_directory))
        return true;
    AUTO(free) char *ancestor = xstrdup(path);
    for (; *ancestor && !path_strip_prefix(policy->directories.home, ancestor);
         *strrchr(ancestor, '/') = '\0') {
        BaseDirectories project = {.project = ancestor, .state_directory = (char *)state_directory};
        AUTO(free) char *private_home = project_state_get_path(&project, PROJECT_STATE_HOME);
        if (entry_type(AT_FDCWD, private_home) >= 0)
            return true;
    }
    return false;
}

char *home_path_resolve(const Policy *policy, const char *path, Strings *links)
{
    const char *in_home = path_strip_prefix(path, policy->directories.home);
    AUTO(free) char *resolved = xstrdup(in_home ? policy->directories.home : "/");
    AUTO(free) char *pending = xstrdup(in_home ? in_home : path);
    Bytes rest = bytes_from_string(pending);
    int hop_count = 0;
    for (Bytes component; (component = path_next(&rest)).len > 0;) {
        AUTO(free) char *name = bytes_copy(component);
        AUTO(free) char *next = path_join(resolved, name);
        char target[PATH_MAX] = "";
        int r = negative_errno(readlink(next, target, sizeof(target) - 1));
        if (r == -EINVAL) { /* not a symbolic link */
            string_replace(&resolved, next);
            continue;
        }
        if (r < 0 || ++hop_count > MAX_LINK_HOPS || home_path_is_untrusted(policy, next))
            return nullptr;
        strings_add_unique(links, next);
        if (*target == '/')
            string_replace(&resolved, "/");
        free(EXCHANGE(pending, xasprintf("%s/%s", target, rest.data)));
        rest = bytes_from_string(pending);
    }
    return TAKE(resolved);
}

bool home_paths_contain(const Policy *policy, const char *path)
{
    VEC_EACH(shown, &policy->home_paths)
        if (path_strip_prefix(path, *shown))
            return true;
    return false;
}

void home_paths_add(Policy *policy, const char *path)
{
    const BaseDirectories *directories = &policy->directories;
    if (!home_path_is_hidden(policy, path) || path_strip_prefix(path, directories->state_directory) ||
        path_strip_prefix(directories->state_directory, path) || home_paths_contain(policy, path) ||
        is_granted(policy, path))
        return;
    strings_append_owned(&policy->home_paths, xstrdup(path));
}

void home_paths_add_resolved(Policy *policy, const char *path)
{
    AUTO(strings_clear) Strings links = {};
    AUTO(free) char *real_path = home_path_resolve(policy, path, &links);
    if (!real_path)
        return;
    VEC_EACH(link, &links)
        home_paths_add(policy, *link);
    home_paths_add(policy, real_path);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void home_paths_finish(Policy *policy)
{
    AUTO(strings_clear) Strings paths = EXCHANGE(policy->home_paths, (Strings){});
    if (paths.len > 0)
        qsort((void *)paths.items, paths.len, sizeof(*paths.items), compare_paths);
    VEC_EACH(path, &paths)
        if (!home_paths_contain(policy, *path))
            strings_append_owned(&policy->home_paths, TAKE(*path));
}
