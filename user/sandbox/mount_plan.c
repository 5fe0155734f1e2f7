#include "sandbox/mount_plan.h"

#include <ctype.h>

#include "base/path.h"
#include "os/file.h"
#include "policy/masked_files.h"
#include "policy/paths/siblings.h"
#include "sandbox/view_plan.h"

int plan_protect_kernel(PathRuleTree *paths, Diagnostics *diagnostics)
{
    if (geteuid() != 0)
        return 0;
    AUTO(listing_clear) DirectoryListing listing = {};
    TRY_OR(diagnostics, listing_read(AT_FDCWD, "/proc", &listing), "cannot list /proc");
    VEC_EACH(entry, &listing.entries) {
        AUTO(free) char *path = path_join("/proc", entry->name);
        PathRule rule = {.effect = PATH_DENY_WRITE, .pattern = path, .source = SOURCE_BUILT_IN};
        if (entry->type != DT_LNK && !isdigit((unsigned char)entry->name[0]))
            TRY(rule_tree_add_literal(paths, rule, diagnostics));
    }
    return 0;
}

int plan_init(MountPlan *plan, const SandboxSpec *spec, PathRuleTree *paths, Diagnostics *diagnostics)
{
    const Policy *policy = spec->policy;
    *plan = (MountPlan){.paths = paths,
                        .overrides = spec->overrides,
                        .policy = policy,
                        .view = policy->view,
                        .working_directory = getcwd(NULL, 0),
                        .has_kernel_guard = spec->cgroup_entry >= 0};
    if (!plan->working_directory)
        return diagnostics_set_errno(diagnostics, negative_errno(-1), "cannot find the current directory");
    VEC_EACH(override, spec->overrides) {
        bool is_copy = false;
        VEC_EACH(file, &policy->config_files.files)
            is_copy |= file->real_path && streq(file->real_path, override->path);
        if (!is_copy && !override->masks)
            strings_add_unique(&plan->sandbox_files, override->path);
    }
    return 0;
}

void plan_set_policy(MountPlan *plan, const Policy *policy)
{
    plan->policy = policy;
    plan->view.shown_paths = policy->view.shown_paths;
    plan->view.shown_links = policy->view.shown_links;
    plan->is_reloaded = true;
}

static bool can_mount_override(const MountPlan *plan, const FileOverride *override, int type)
{
    if (override->masks)
        return (type == DT_REG || type == DT_LNK) &&
               !masked_file_find_deny(plan->paths, override->path, override->scope);
    return type == DT_REG && !override->is_overridden;
}

/* For read-only paths only: a mount on the session's own lock file would prevent its removal. */
static bool is_denied_sibling(const MountPlan *plan, const char *path)
{
    AUTO(strings_clear) Strings originals = {};
    siblings_list_originals(path, &originals);
    VEC_EACH(original, &originals) {
        if (mount_plan_leads_to_override(plan, *original))
            return true;
        VEC_EACH(override, plan->overrides) /* which can be absent, as while its lock file is renamed */
            if (streq(override->path, *original) && !override->is_overridden)
                return true;
    }
    return originals.len > 0 && siblings_find_deny(plan->paths, path);
}

static MountAction choose_action(const MountPlan *plan, const char *path, int type, MountDecision *decision)
{
    const PathMatch *match = &decision->match;
    Access access = path_access(match);
    bool is_directory = type == DT_DIR;
    if (streq(path, "/dev") || streq(path, "/proc"))
        return MOUNT_SESSION_OWNED;
    bool has_override = decision->override && can_mount_override(plan, decision->override, type);
    MountAction action;
    if (view_plan_choose_action(plan, path, type, has_override, decision, &action))
        return action;

    if (has_override)
        return MOUNT_OVERRIDE;
    if (access == ACCESS_READ && !decision->has_required_below && !siblings_is_allowed(plan->paths, match) &&
        is_denied_sibling(plan, path))
        return MOUNT_INACCESSIBLE;
    if (access == ACCESS_NONE) {
        bool is_traversed = decision->below & EFFECT(PATH_ALLOW_READ) || decision->has_required_below ||
                            streq(path, "/") || streq(path, plan->working_directory);
        return is_directory && is_traversed ? MOUNT_TRAVERSE_ONLY : MOUNT_INACCESSIBLE;
    }
    return access == ACCESS_WRITE ? MOUNT_REAL_WRITABLE : MOUNT_REAL_READ_ONLY;
}

void plan_decide(const MountPlan *plan, const char *path, int type, const PathMatch *match,
                 MountDecision *ret)
{
    SubtreeEffects effects = rule_tree_get_subtree_effects(plan->paths, match);
    *ret = (MountDecision){.match = *match, .below = effects.below};
    view_plan_locate(plan, path, type, ret);
    VEC_EACH(override, plan->overrides) {
        const char *rest = path_strip_prefix(override->path, path);
        ret->has_required_below |= rest && *rest;
        ret->override = rest && !*rest ? override : ret->override;
    }
    ret->action = choose_action(plan, path, type, ret);

    if (ret->action == MOUNT_SESSION_OWNED) {
        /* They hold nothing of the host's, so only the rules that name them count. */
        memset(ret->match.state.denied, 0, sizeof(ret->match.state.denied));
        ret->match.state.denied[GRANT_WRITE] = 1;
        ret->match.state.count = 0;
        for (uint32_t i = 0; i < match->state.count; i++)
            if (plan->paths->nodes.items[match->state.active[i].node].literal)
                match_keep(&ret->match.state, &match->state.active[i]);
        effects = rule_tree_get_subtree_effects(plan->paths, &ret->match);
    }
    /* A write deny matters only where the session can write. */
    unsigned relevant = EFFECTS_HIDE | EFFECT(PATH_REMOVED_RULE);
    if (ret->action == MOUNT_REAL_WRITABLE || ret->action == MOUNT_SESSION_OWNED)
        relevant |= EFFECTS_DENY;
    else if (!match->state.denied[DENY_WRITE])
        relevant |= effects.below & EFFECT(PATH_ALLOW_WRITE);
    if (ret->action == MOUNT_TRAVERSE_ONLY || ret->action == MOUNT_PRIVATE_DIRECTORY)
        relevant |= EFFECTS_ALLOW;
    ret->below = streq(path, "/sys") ? effects.by_position & relevant : effects.below & relevant;
    ret->by_wildcard = effects.by_wildcard & ret->below;
    /* A hidden entry needs no mount to deny it. */
    if (ret->action == MOUNT_PRIVATE_DIRECTORY)
        ret->by_wildcard = effects.by_wildcard & EFFECTS_ALLOW;
}

static void add_next_component(const char *target, const char *directory, Map *seen, Strings *into)
{
    const char *rest = path_strip_prefix(target, directory);
    Bytes name = rest ? (Bytes){rest, strcspn(rest, "/")} : bytes_from_string("");
    if (name.len > 0 && map_add(seen, 0, name))
        strings_append_owned(into, bytes_copy(name));
}

void plan_list_names(const MountPlan *plan, const char *path, const MountDecision *decision, Strings *into)
{
    AUTO(map_clear) Map seen = {};
    AUTO(vec_free) NameList names = {};
    rule_tree_list_names(plan->paths, &decision->match, decision->below, &names);
    if (plan->has_kernel_guard && decision->hiding_root && decision->action != MOUNT_REAL_READ_ONLY) {
        PathMatch match;
        rule_tree_match(&plan->policy->paths, path, &match);
        rule_tree_list_names(&plan->policy->paths, &match, EFFECTS_HIDE, &names);
    }
    VEC_EACH(name, &names)
        if (map_add(&seen, 0, bytes_from_string(*name)))
            strings_append_owned(into, xstrdup(*name));
    add_next_component("/dev", path, &seen, into);
    add_next_component("/proc", path, &seen, into);
    add_next_component(plan->working_directory, path, &seen, into);
    VEC_EACH(root, &plan->view.roots)
        add_next_component(root->path, path, &seen, into);
    VEC_EACH(shown_path, &plan->view.shown_paths)
        add_next_component(*shown_path, path, &seen, into);
    VEC_EACH(link, &plan->view.shown_links)
        add_next_component(*link, path, &seen, into);
    VEC_EACH(override, plan->overrides)
        add_next_component(override->path, path, &seen, into);
}

bool plan_needs_synthetic_directory(const MountPlan *plan, const char *path, const MountDecision *decision,
                                    int directory)
{
    VEC_EACH(override, plan->overrides) {
        const char *rest = path_strip_prefix(override->path, path);
        if (override->hides_secret && rest && *rest && !strchr(rest, '/'))
            return true;
    }
    const PathNode *nodes = plan->paths->nodes.items;
    for (uint32_t i = 0; i < decision->match.state.count; i++) {
        const PathNode *node = &nodes[decision->match.state.active[i].node];
        /* For a "**", that would be every directory there is. */
        if (node->match.self.repeats)
            continue;
        VEC_EACH(id, &node->globs)
            if ((nodes[*id].effects | nodes[*id].effects_below) & EFFECTS_HIDE)
                return true;
        VEC_EACH(id, &node->names)
            if (nodes[*id].effects & EFFECTS_HIDE ||
                (nodes[*id].effects_below & EFFECTS_HIDE && entry_type(directory, nodes[*id].name) != DT_DIR))
                return true;
    }
    return false;
}

bool mount_plan_leads_to_override(const MountPlan *plan, const char *link)
{
    AUTO(free) char *target = path_resolve(link);
    VEC_EACH(override, plan->overrides)
        if (target && streq(target, override->path) && !override->is_overridden)
            return true;
    return false;
}
