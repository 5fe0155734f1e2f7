#include "analysis/verdict.h"

#include "analysis/variable_verdict.h"
#include "base/path.h"
#include "masking/copies.h"
#include "os/file.h"
#include "policy/paths/siblings.h"
#include "policy/session_view.h"

static char *resolve_existing_prefix(const char *path)
{
    char *real = realpath(path, NULL);
    if (real || streq(path, "/"))
        return real;
    AUTO(free) char *parent = path_join(path, "..");
    AUTO(free) char *real_parent = resolve_existing_prefix(parent);
    return path_join(real_parent, strrchr(path, '/') + 1);
}

/* Returns the rule with `effect` for `path` or its nearest ancestor, or NULL. */
static const PathRule *find_nearest_rule(const PathRuleTree *paths, const char *path, PathEffect effect)
{
    const PathRule *found = NULL;
    PathMatch match;
    rule_tree_match(paths, "/", &match);
    for (Bytes rest = bytes_from_string(path), name = rest; name.len > 0;
         rule_tree_step(paths, &match, name, &match)) {
        for (uint32_t i = 0; i < match.entered_count; i++)
            VEC_EACH(index, &paths->nodes.items[match.entered[i]].rules)
                found = paths->rules.items[*index].effect == effect ? &paths->rules.items[*index] : found;
        name = path_next(&rest);
    }
    return found;
}

static const Credential *find_mask(const Masks *masks, const char *real)
{
    VEC_EACH(rule, &masks->policy->credentials.rules) {
        bool is_masked_file = rule->is_file && masks_is_masked(masks, rule);
        AUTO(free) char *target = is_masked_file ? resolve_existing_prefix(rule->name) : NULL;
        if (target && streq(target, real))
            return rule;
    }
    return NULL;
}

static bool is_unparsable_config_file(Masks masks, const char *real)
{
    const ConfigFile *file = config_files_find(&masks.policy->config_files, real);
    if (!file || file->is_overridden)
        return false;
    AUTO(store_free) SecretStore *store = masks.store = store_new();
    AUTO(diagnostics_clear) Diagnostics unused = {};
    AUTO(buffer_clear) Buffer copy = {.sensitive = true};
    return copies_read_file(&masks, file, &unused, &copy) == COPY_DENIED;
}

Verdict get_path_verdict(const Masks *masks, const char *path, bool writes)
{
    const Policy *policy = masks->policy;
    AUTO(free) char *real = resolve_existing_prefix(path);
    PathMatch match;
    rule_tree_match(&policy->paths, real, &match);
    const PathRule *deny =
        rule_tree_find_deny(&policy->paths, &match.state, writes ? DENIES_WRITE : DENIES_READ);
    if (!deny && !writes && path_access(&match) == ACCESS_READ &&
        !siblings_is_allowed(&policy->paths, &match))
        deny = siblings_find_deny(&policy->paths, real);
    const Credential *mask = deny && !writes ? find_mask(masks, real) : NULL;
    if (mask)
        return (Verdict){.state = STATE_MASKED, .rule = mask->name, .source = mask->source, .mask = mask};
    if (deny)
        return (Verdict){.state = STATE_DENIED, .rule = deny->pattern, .source = deny->source};
    if (!writes && is_unparsable_config_file(*masks, real))
        return (Verdict){.state = STATE_DENIED,
                         .rule = "it can hold secrets, and cannot be parsed; `run` names the line"};

    const ViewRoot *root = session_view_find_root(&policy->view, &policy->paths, real);
    bool is_hidden = root && private_home_hides_path(policy, real);
    if (is_hidden && !writes)
        return (Verdict){.state = STATE_DENIED,
                         .rule = root->kind == VIEW_ROOT_STATE
                                     ? "it holds the state of every project"
                                     : "the host's file is hidden, since it is not in filesystem.allowRead",
                         .source.scope = SCOPE_BUILT_IN};
    if (root && writes && view_root_is_writable(root) && (is_hidden || entry_type(AT_FDCWD, real) < 0))
        return (Verdict){.state = STATE_EXPOSED, .rule = "the session has its own directory there"};

    const PathRule *allow =
        find_nearest_rule(&policy->paths, real, writes ? PATH_ALLOW_WRITE : PATH_ALLOW_READ);
    if (allow && !root)
        return (Verdict){.state = STATE_EXPOSED, .rule = allow->pattern, .source = allow->source};
    if (!writes)
        return (Verdict){.state = STATE_EXPOSED, .rule = "no rule denies it"};
    if (path_strip_prefix(real, "/dev") && !path_strip_prefix(real, policy->directories.home))
        return (Verdict){.state = STATE_EXPOSED, .rule = "the session has its own directory there"};
    return (Verdict){.state = STATE_DENIED, .rule = "outside the project, and not in filesystem.allowWrite"};
}

Verdict get_variable_verdict(const Masks *masks, const char *name)
{
    const Credential *rule = credentials_find_variable(&masks->policy->credentials, bytes_from_string(name));
    if (!rule) {
        const char *value = getenv(name);
        Verdict verdict;
        get_unlisted_variable_verdict(masks, name, bytes_from_string(value ? value : ""), &verdict);
        return verdict;
    }
    if (!masks_is_masked(masks, rule))
        return (Verdict){.state = STATE_DENIED, .rule = rule->name, .source = rule->source};
    return (Verdict){.state = STATE_MASKED, .rule = rule->name, .source = rule->source, .mask = rule};
}
