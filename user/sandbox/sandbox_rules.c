#include "sandbox/sandbox_rules.h"

#include "base/path.h"
#include "os/file.h"
#include "os/state_directory.h"
#include "policy/paths/symlinks.h"
#include "policy/paths/write_protection.h"
#include "policy/project_state.h"
#include "sandbox/mount_plan.h"
#include "sandbox/path_aliases.h"

/* The source of the rules that get no mount. */
static const char BROKER_ONLY[] = "built in";
#define SOURCE_BROKER_ONLY ((SourceLocation){.scope = SCOPE_BUILT_IN, .file = BROKER_ONLY})

static int add_own_rules(const SandboxSpec *spec, const Policy *policy, PathRuleTree *rules,
                         Diagnostics *diagnostics)
{
    AUTO(free) char *store = project_state_get_path(&policy->directories, PROJECT_STATE_STAGED);
    AUTO(free) char *all_stores = path_join(store, "..");
    const char *const directories[] = {all_stores, STATE_DIRECTORY, LOG_DIRECTORY, TRUST_DIRECTORY};
    ARRAY_EACH(directory, directories) {
        PathRule rule = {.effect = PATH_DENY_WRITE, .pattern = *directory, .source = SOURCE_BROKER_ONLY};
        TRY(rule_tree_add_literal(rules, rule, diagnostics));
    }
    return protect_add_path(rules, spec->events_file, diagnostics);
}

/* A process can keep a directory of a mount that was writable at the start, so writes there are still judged.
 */
static int keep_first_grants(const Policy *first_policy, PathRuleTree *rules, Diagnostics *diagnostics)
{
    VEC_EACH(rule, &first_policy->paths.rules) {
        PathRule grant = {.effect = PATH_ALLOW_WRITE, .pattern = rule->pattern, .source = SOURCE_BROKER_ONLY};
        if (rule->effect == PATH_ALLOW_WRITE && !rule_tree_contain(rules, rule))
            TRY(rule_tree_add(rules, grant, diagnostics));
    }
    return 0;
}

int sandbox_rules_derive(const SandboxSpec *spec, const Policy *policy, const PathRuleTree *previous,
                         const MountTable *host_mounts, Diagnostics *diagnostics, PathRuleTree *ret)
{
    TRY(rule_tree_copy(&policy->paths, EFFECTS_ALL, diagnostics, ret));
    rule_tree_remove_if(ret, path_rule_is_staged);
    if (previous) {
        TRY(rule_tree_keep_link_targets(previous, ret, diagnostics));
        TRY(keep_first_grants(spec->policy, ret, diagnostics));
    }
    if (spec->cgroup_entry < 0) /* the kernel guard knows a denied file by its inode */
        TRY(path_aliases_add_hard_links(policy, ret, host_mounts, diagnostics));
    TRY(add_own_rules(spec, policy, ret, diagnostics));
    TRY(path_aliases_add_mounts(ret, host_mounts, diagnostics));
    return plan_protect_kernel(ret, diagnostics);
}

bool sandbox_rules_need_brokered_reads(const PathRuleTree *rules, const FileOverrides *overrides)
{
    PathMatch match;
    VEC_EACH(rule, &rules->rules) {
        if (EFFECT(rule->effect) & EFFECTS_HIDE && path_rule_denies_at_any_depth(rule))
            return true;
        if (rule->effect != PATH_ALLOW_WRITE)
            continue;
        AUTO(free) char *directory = glob_fixed_part(rule->pattern);
        rule_tree_match(rules, directory, &match);
        if (rule_tree_get_subtree_effects(rules, &match).below & EFFECTS_HIDE)
            return true;
    }
    VEC_EACH(override, overrides) {
        if (!override->hides_secret)
            continue;
        rule_tree_match(rules, override->path, &match);
        if (path_is_granted(&match) && entry_type(AT_FDCWD, override->path) >= 0)
            return true;
    }
    return false;
}

static bool is_left_to_broker(const PathRule *rule)
{
    return rule->source.file == BROKER_ONLY || path_rule_denies_at_any_depth(rule);
}

static bool is_write_left_to_broker(const PathRule *rule)
{
    return is_left_to_broker(rule) && !(EFFECT(rule->effect) & EFFECTS_HIDE);
}

static bool is_left_to_broker_or_guard(const PathRule *rule)
{
    return is_left_to_broker(rule) || EFFECT(rule->effect) & EFFECTS_HIDE;
}

int sandbox_rules_select_mounted(const PathRuleTree *rules, bool has_kernel_guard, bool brokers_reads,
                                 Diagnostics *diagnostics, PathRuleTree *ret)
{
    TRY(rule_tree_copy(rules, EFFECTS_ALL, diagnostics, ret));
    if (has_kernel_guard)
        rule_tree_remove_if(ret, is_left_to_broker_or_guard);
    else
        rule_tree_remove_if(ret, brokers_reads ? is_left_to_broker : is_write_left_to_broker);
    return 0;
}
