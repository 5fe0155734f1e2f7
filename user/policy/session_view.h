/* The directories whose host content a `run` session does not see, such as the home and /tmp, and the paths
 * that it sees in them all the same. policy/private-directories.json names most of them. */
#pragma once

#include "policy/policy.h"

/* Fills policy->view from the finished rules. Returns 0 or -errno. */
int session_view_init(Policy *policy, Diagnostics *diagnostics);
/* Replaces `path`, which has no links, with `storage_name` in the private home, unless it is private already.
 */
void session_view_add_agent_directory(Policy *policy, const char *path, const char *storage_name);
/* Replaces `path`, which has no links, with a tmpfs. */
void session_view_add_runtime_directory(Policy *policy, const char *path);

static inline bool view_root_is_writable(const ViewRoot *root)
{
    return root->kind != VIEW_ROOT_HIDDEN && root->kind != VIEW_ROOT_STATE;
}

/* Returns the root that hides the host's `path`, which has no links, or nullptr if a rule of `paths` or the
 * view shows it. A root hides its own path too. Neither denies nor copies are considered. */
const ViewRoot *session_view_find_root(const SessionView *view, const PathRuleTree *paths, const char *path);

/* Whether a `run` session under `policy` sees neither the host's file at `path`, which has no links, nor a
 * copy of it. Denies are not considered. */
bool private_home_hides_path(const Policy *policy, const char *path);

/* Returns the entry of policy->config_files whose copy at `real_path` a private home shows, or nullptr. */
const ConfigFile *private_home_find_config_file(const Policy *policy, const char *real_path);
