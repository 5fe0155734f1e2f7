#include "policy/paths/symlinks.h"

#include <limits.h>

#include "base/path.h"
#include "os/file.h"
#include "policy/paths/walk.h"

/* A copy to make of the rule at index `rule`, with its first `depth` components replaced by `target`. */
typedef struct {
    uint32_t rule, depth;
    const char *link, *target;
} RuleAlias;

typedef struct {
    const PathRuleTree *paths;
    VEC(RuleAlias) aliases;
    Strings strings;
} AliasPlan;

static void plan_clear_auto(AliasPlan *plan)
{
    free(plan->aliases.items);
    strings_clear(&plan->strings);
}

static void plan_subtree(AliasPlan *plan, uint32_t id, unsigned effects, RuleAlias rule_alias)
{
    const PathNode *node = &plan->paths->nodes.items[id];
    VEC_EACH(rule, &node->rules) {
        rule_alias.rule = *rule;
        if (EFFECT(plan->paths->rules.items[*rule].effect) & effects)
            VEC_PUSH(&plan->aliases, rule_alias);
    }
    VEC_EACH(child, &node->names)
        plan_subtree(plan, *child, effects, rule_alias);
    VEC_EACH(child, &node->globs)
        plan_subtree(plan, *child, effects, rule_alias);
    if (node->match.any_depth.descendant_flags)
        plan_subtree(plan, node->match.any_depth.node, effects, rule_alias);
}

static void plan_entered(AliasPlan *plan, const PathMatch *match, unsigned effects, RuleAlias rule_alias)
{
    for (uint32_t i = 0; i < match->entered_count; i++) {
        rule_alias.depth = plan->paths->nodes.items[match->entered[i]].depth;
        plan_subtree(plan, match->entered[i], effects, rule_alias);
    }
}

/* Plans a copy of each "**" that is active at the link, and not yet at its target. */
static void plan_repeating(AliasPlan *plan, const PathMatch *match, RuleAlias rule_alias)
{
    PathMatch target_match;
    rule_tree_match(plan->paths, rule_alias.target, &target_match);
    for (uint32_t i = 0; i < match->state.count; i++) {
        struct match_cursor cursor = match->state.active[i];
        uint32_t previous_count = target_match.state.count;
        match_keep(&target_match.state, &cursor);
        rule_alias.depth = plan->paths->nodes.items[cursor.node].depth - 1;
        if (cursor.repeats && target_match.state.count > previous_count)
            plan_subtree(plan, cursor.node, EFFECTS_DENY, rule_alias);
    }
}

/* Plans a copy of the denies that the link inherits from its ancestors. */
static void plan_inherited(AliasPlan *plan, const PathMatch *match, unsigned denies, RuleAlias rule_alias)
{
    for (unsigned kind = 0; kind < DENY_CLASSES; kind++) {
        const PathRule *rule = rule_tree_find_deny(plan->paths, &match->state, denies & 1U << kind);
        if (!rule)
            continue;
        rule_alias.rule = (uint32_t)(rule - plan->paths->rules.items);
        rule_alias.depth = UINT32_MAX;
        VEC_PUSH(&plan->aliases, rule_alias);
    }
}

static int plan_apply(const AliasPlan *plan, PathRuleTree *paths, Strings *changed, Diagnostics *diagnostics)
{
    VEC_EACH(rule_alias, &plan->aliases) {
        PathRule rule = paths->rules.items[rule_alias->rule];
        Bytes rest = bytes_from_string(rule.pattern);
        for (uint32_t i = 0; i < rule_alias->depth && rest.len > 0; i++)
            path_next(&rest);
        AUTO(free) char *target = glob_escape(rule_alias->target);
        AUTO(free) char *pattern = xasprintf("%s/%s", target, rest.data);
        if (strlen(pattern) >= PATH_MAX)
            continue; /* only a link cycle makes a path this long */
        rule.pattern = pattern;
        rule.via = rule_alias->link;
        int added = rule_tree_add(paths, rule, diagnostics);
        TRY(added);
        if (added && changed)
            strings_add_unique(changed, rule_alias->target);
    }
    return 0;
}

#define DENIES_STORE (1U << DENY_CREDENTIAL | 1U << DENY_PRESET)

/* Dotfile managers fill ~/.ssh and .git/hooks with links to the real files. A link to a program or
 * to another user's file, as in a virtualenv below ~/.azure, leads to no credential. */
static unsigned get_inherited_denies(const WalkEntry *entry, const struct stat *target)
{
    struct stat link;
    if (negative_errno(fstatat(entry->directory, entry->name, &link, AT_SYMLINK_NOFOLLOW)) < 0 ||
        link.st_uid != target->st_uid)
        return 0;
    bool program = S_ISREG(target->st_mode) && (target->st_mode & S_IXUSR);
    return program ? 1U << DENY_WRITE : DENIES_STORE | 1U << DENY_WRITE;
}

static bool is_link_session_writable(const PathRuleTree *paths, const WalkEntry *entry)
{
    struct stat link;
    if (path_is_granted(entry->parent))
        return true;
    return paths->writes_are_open && !match_denies(&entry->match->state) &&
           (negative_errno(fstatat(entry->directory, entry->name, &link, AT_SYMLINK_NOFOLLOW)) < 0 ||
            link.st_uid != 0);
}

static void plan_link(AliasPlan *plan, const WalkEntry *entry, const char *target)
{
    RuleAlias rule_alias = {
        .link = strings_append_owned(&plan->strings, xstrdup(entry->path)),
        .target = strings_append_owned(&plan->strings, xstrdup(target)),
    };
    plan_entered(plan, entry->match, is_link_session_writable(plan->paths, entry) ? EFFECTS_DENY : ~0U,
                 rule_alias);

    struct stat status;
    if (path_strip_prefix(entry->path, target) ||
        negative_errno(fstatat(entry->directory, entry->name, &status, 0)) < 0)
        return;
    if (S_ISDIR(status.st_mode))
        plan_repeating(plan, entry->match, rule_alias);
    unsigned inherited = match_denies(&entry->parent->state);
    if (inherited)
        plan_inherited(plan, entry->match, inherited & get_inherited_denies(entry, &status), rule_alias);
}

static int visit_entry(void *context, const WalkEntry *entry)
{
    const struct match_state *state = &entry->match->state;
    unsigned denies = match_denies(state);
    if (entry->type == DT_DIR) {
        const PathRule *rule = rule_tree_find_deny(((AliasPlan *)context)->paths, state, 1U << DENY_WRITE);
        bool is_protected_root =
            rule && rule->source.scope == SCOPE_BUILT_IN && !entry->parent->state.denied[DENY_WRITE];
        return denies & DENIES_STORE || is_protected_root ? WALK_ENTER : 0;
    }
    if (entry->type != DT_LNK || (!denies && state->count == 0 && entry->match->entered_count == 0) ||
        path_strip_prefix(entry->path, "/proc"))
        return 0;

    char text[PATH_MAX] = "";
    if (negative_errno(readlinkat(entry->directory, entry->name, text, sizeof(text) - 1)) < 0)
        return 0;
    AUTO(free) char *directory = path_join(entry->path, "..");
    AUTO(free) char *target = path_join(directory, text);
    /* Shell histories are often disabled with a link to /dev/null. */
    if (streq(target, "/dev/null"))
        return 0;
    /* One hop at a time, so that the links in between are covered too. A ".." after another link
     * makes path_join() wrong, so then the result of realpath() is added. */
    plan_link(context, entry, target);
    AUTO(free) char *real = strstr(text, "/..") ? path_resolve(entry->path) : NULL;
    if (real && !streq(real, target))
        plan_link(context, entry, real);
    return 0;
}

int rule_tree_follow_links(PathRuleTree *paths, Diagnostics *diagnostics)
{
    AUTO(strings_clear) Strings starts = {};
    strings_add_unique(&starts, "/");
    for (int hop = 0; hop < MAX_LINK_HOPS && starts.len > 0; hop++) {
        AUTO(plan_clear) AliasPlan plan = {.paths = paths};
        VEC_EACH(start, &starts) {
            int r = rule_tree_walk(paths, *start, visit_entry, &plan);
            TRY(r);
            paths->is_walk_incomplete |= r == WALK_INCOMPLETE;
        }
        strings_clear(&starts);
        TRY(plan_apply(&plan, paths, &starts, diagnostics));
    }
    return 0;
}

int rule_tree_add_alias(PathRuleTree *paths, const char *path, const char *alias, unsigned denies,
                        Diagnostics *diagnostics)
{
    AUTO(plan_clear) AliasPlan plan = {.paths = paths};
    RuleAlias rule_alias = {.link = path, .target = alias};
    PathMatch match;
    rule_tree_match(paths, path, &match);
    plan_entered(&plan, &match, EFFECTS_DENY | EFFECT(PATH_ALLOW_READ), rule_alias);
    plan_repeating(&plan, &match, rule_alias);
    plan_inherited(&plan, &match, DENIES_WRITE, rule_alias);
    /* An allow that belongs to the first name must not open the second. */
    rule_tree_match(paths, alias, &match);
    size_t kept_count = 0;
    unsigned effects = denies | (path_access(&match) != ACCESS_NONE ? EFFECT(PATH_ALLOW_READ) : 0);
    VEC_EACH(item, &plan.aliases)
        if (EFFECT(paths->rules.items[item->rule].effect) & effects)
            plan.aliases.items[kept_count++] = *item;
    plan.aliases.len = kept_count;
    return plan_apply(&plan, paths, NULL, diagnostics);
}

const PathRule *rule_tree_find_link_deny(const PathRuleTree *paths, const char *link, const char *pattern,
                                         unsigned denies)
{
    /* The link's target is an unknown prefix of the pattern, so try every suffix below the link. */
    AUTO(free) char *target_path = glob_unescape(bytes_from_string(pattern));
    for (Bytes suffix = bytes_from_string(target_path);; path_next(&suffix)) {
        AUTO(free) char *relative = xasprintf("./%s", suffix.data);
        AUTO(free) char *path = path_join(link, relative);
        PathMatch match;
        rule_tree_match(paths, path, &match);
        const PathRule *rule = rule_tree_find_deny(paths, &match.state, denies);
        if (rule || suffix.len == 0)
            return rule;
    }
}

int rule_tree_keep_link_targets(const PathRuleTree *previous, PathRuleTree *paths, Diagnostics *diagnostics)
{
    /* Rules are in the order of their hops, so the links of a chain are denied before its end is tested. */
    VEC_EACH(old_rule, &previous->rules) {
        if (!old_rule->via || !(EFFECT(old_rule->effect) & EFFECTS_DENY) ||
            rule_tree_contain(paths, old_rule))
            continue;
        const PathRule *deny =
            rule_tree_find_link_deny(paths, old_rule->via, old_rule->pattern, path_rule_class(old_rule));
        if (!deny)
            continue;
        PathRule copy = *deny;
        copy.pattern = old_rule->pattern;
        copy.via = old_rule->via;
        TRY(rule_tree_add(paths, copy, diagnostics));
    }
    return 0;
}
