#include "sandbox/view_plan.h"

#include "base/path.h"
#include "os/file.h"
#include "policy/config_discovery.h"
#include "policy/session_view.h"

static bool is_strictly_below(const char *path, const char *directory)
{
    const char *rest = path_strip_prefix(path, directory);
    return rest && *rest;
}

static bool has_path_below(const Strings *paths, const char *directory)
{
    VEC_EACH(path, paths)
        if (is_strictly_below(*path, directory))
            return true;
    return false;
}

void view_plan_locate(const MountPlan *plan, const char *path, int type, MountDecision *decision)
{
    decision->hiding_root = session_view_find_root(&plan->view, plan->paths, path);
    if (type != DT_DIR)
        return;
    VEC_EACH(root, &plan->view.roots) {
        bool is_below = is_strictly_below(root->path, path);
        decision->has_required_below |= is_below;
        decision->has_state_below |= is_below && root->kind == VIEW_ROOT_STATE;
    }
    decision->has_required_below |= is_strictly_below(plan->working_directory, path) ||
                                    has_path_below(&plan->view.shown_paths, path) ||
                                    has_path_below(&plan->view.shown_links, path);
}

/* A project's files can name any file as one to copy, so only the user's own are shown. */
static bool is_override_shown(const MountPlan *plan, const FileOverride *override)
{
    return override->masks || strings_contain(&plan->sandbox_files, override->path) ||
           private_home_find_config_file(plan->policy, override->path);
}

/* Whether a reload has added the config file at `path`, and the supervisor has not yet sent its copy. */
static bool is_awaiting_copy(const MountPlan *plan, const char *path, int type, const MountDecision *decision)
{
    if (!plan->is_reloaded || type != DT_REG || decision->override || decision->match.named_readable ||
        !strings_contain(&plan->view.shown_paths, path))
        return false;
    const ConfigFile *file = private_home_find_config_file(plan->policy, path);
    return file && config_file_is_always_copied(plan->policy, file, path);
}

/* `subtree` has the effects of the rules below the hidden entry at `path`. */
static MountAction choose_hidden_action(const MountPlan *plan, const char *path, int type,
                                        const MountDecision *decision, SubtreeEffects subtree)
{
    if (type == DT_LNK) {
        bool is_shown = subtree.by_position & EFFECTS_ALLOW || decision->has_required_below ||
                        strings_contain(&plan->view.shown_links, path);
        return is_shown ? MOUNT_REAL_READ_ONLY : MOUNT_NOTHING;
    }
    if (type != DT_DIR)
        return MOUNT_NOTHING;
    bool is_traversed = decision->has_required_below ||
                        subtree.by_position & (EFFECTS_HIDE | EFFECTS_ALLOW) ||
                        streq(path, plan->working_directory) || streq(path, decision->hiding_root->path);
    if (!view_root_is_writable(decision->hiding_root))
        return is_traversed ? MOUNT_TRAVERSE_ONLY : MOUNT_NOTHING;
    return is_traversed || subtree.below & EFFECTS_ALLOW ? MOUNT_PRIVATE_DIRECTORY : MOUNT_NOTHING;
}

bool view_plan_choose_action(const MountPlan *plan, const char *path, int type, bool has_override,
                             MountDecision *decision, MountAction *ret)
{
    const ViewRoot *root = decision->hiding_root;
    if (!root) {
        *ret = MOUNT_NOTHING;
        return is_awaiting_copy(plan, path, type, decision);
    }
    bool is_denied = path_access(&decision->match) == ACCESS_NONE;
    if (root->kind == VIEW_ROOT_STATE) {
        *ret = MOUNT_INACCESSIBLE;
        return true;
    }
    if (type == DT_DIR && streq(path, root->path) && view_root_is_writable(root) &&
        (!is_denied || root->kind == VIEW_ROOT_TEMPORARY)) {
        *ret = MOUNT_PRIVATE_DIRECTORY;
        return true;
    }
    if (has_override && is_override_shown(plan, decision->override)) {
        *ret = MOUNT_OVERRIDE;
        return true;
    }
    if (is_denied) {
        *ret = MOUNT_INACCESSIBLE;
        return has_override;
    }

    SubtreeEffects subtree = rule_tree_get_subtree_effects(plan->paths, &decision->match);
    unsigned denies = 0;
    if (plan->has_kernel_guard) {
        PathMatch match;
        rule_tree_match(&plan->policy->paths, path, &match);
        denies = match_denies(&match.state) & DENIES_READ;
        subtree.by_position |= rule_tree_get_subtree_effects(&plan->policy->paths, &match).by_position;
    }
    /* The kernel guard reports a refusal only for the real file. A repository can lift its own deny, which
     * must not show the file. */
    if (denies & ~(1U << DENY_UNTRUSTED)) {
        decision->needs_loaded_deny = !(denies & 1U << DENY_PRESET);
        *ret = MOUNT_REAL_READ_ONLY;
        return true;
    }
    *ret = choose_hidden_action(plan, path, type, decision, subtree);
    if (denies && *ret == MOUNT_NOTHING)
        *ret = MOUNT_INACCESSIBLE;
    return true;
}
