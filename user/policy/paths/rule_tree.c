#include "policy/paths/rule_tree.h"

#include <limits.h>

#include "base/path.h"

/* One literal component outweighs any number of literal characters beside wildcards. */
#define LITERAL_NAME_WEIGHT 4096U
#define MAX_NODES 250000

/* The deny classes that an allowRead from each scope overrides. */
static const uint8_t OVERRIDDEN_CLASSES[] = {
    [SCOPE_MANAGED] = DENIES_READ & ~(1U << DENY_CREDENTIAL),
    [SCOPE_FLAG] = 1U << DENY_TRUSTED | 1U << DENY_PRESET | 1U << DENY_UNTRUSTED,
    [SCOPE_USER] = 1U << DENY_TRUSTED | 1U << DENY_PRESET | 1U << DENY_UNTRUSTED,
    [SCOPE_LOCAL] = 1U << DENY_UNTRUSTED,
    [SCOPE_PROJECT] = 1U << DENY_UNTRUSTED,
    [SCOPE_PROFILE] = 1U << DENY_TRUSTED | 1U << DENY_PRESET | 1U << DENY_UNTRUSTED,
    [SCOPE_PRESET] = 1U << DENY_PRESET,
    [SCOPE_BUILT_IN] = 0,
};

unsigned path_rule_class(const PathRule *rule)
{
    if (rule->effect == PATH_ALLOW_SOCKET || rule->effect == PATH_ALLOW_WRITE)
        return 1U << (rule->effect == PATH_ALLOW_SOCKET ? GRANT_SOCKET : GRANT_WRITE);
    if (!(EFFECT(rule->effect) & EFFECTS_DENY))
        return 0;
    if (rule->effect == PATH_DENY_WRITE)
        return 1U << DENY_WRITE;
    if (rule->source.scope == SCOPE_PRESET)
        return 1U << DENY_PRESET;
    if (rule->effect == PATH_CREDENTIAL)
        return 1U << DENY_CREDENTIAL;
    if (rule->source.scope == SCOPE_MANAGED)
        return 1U << DENY_MANAGED;
    return scope_is_trusted(rule->source.scope) ? 1U << DENY_TRUSTED : 1U << DENY_UNTRUSTED;
}

void rule_tree_init(PathRuleTree *paths)
{
    *paths = (PathRuleTree){};
    VEC_PUSH(&paths->nodes, (PathNode){.match.weight = 1, .name = xstrdup(""), .literal = true});
}

void rule_tree_clear(PathRuleTree *paths)
{
    VEC_EACH(node, &paths->nodes) {
        if (!paths->base || (size_t)(node - paths->nodes.items) >= paths->base->nodes.len) {
            free(node->name);
            free(node->glob);
        }
        free(node->names.items);
        free(node->globs.items);
        free(node->rules.items);
    }
    free(paths->nodes.items);
    free(paths->rules.items);
    map_clear(&paths->children);
    strings_clear(&paths->strings);
}

static uint64_t get_child_group(uint32_t parent, bool wildcard)
{
    return (uint64_t)parent << 1 | wildcard;
}

static char *get_child_name(Bytes component)
{
    return glob_has_wildcard(component) ? bytes_copy(component) : glob_unescape(component);
}

/* Returns the index of a child node, or 0 if there is none. */
static size_t find_child(const PathRuleTree *paths, uint64_t group, Bytes name)
{
    size_t id = paths->base ? find_child(paths->base, group, name) : 0;
    return id ? id : map_get(&paths->children, group, name);
}

/* Returns the index of the child for `component`, which is created if it is absent, or -errno. */
static int ensure_child(PathRuleTree *paths, uint32_t parent_id, Bytes component)
{
    bool wildcard = glob_has_wildcard(component);
    AUTO(free) char *name = get_child_name(component);
    uint64_t group = get_child_group(parent_id, wildcard);
    size_t base_id = paths->base ? find_child(paths->base, group, bytes_from_string(name)) : 0;
    size_t *child_id =
        base_id ? &base_id : map_get_or_insert(&paths->children, group, bytes_from_string(name));
    if (*child_id)
        return (int)*child_id;

    uint32_t id = (uint32_t)paths->nodes.len;
    PathNode *parent = &paths->nodes.items[parent_id];
    PathNode node = {
        .match = {.self.node = id, .weight = parent->match.weight},
        .parent = parent_id,
        .depth = parent->depth + 1,
        .literal = parent->literal && !wildcard,
    };
    if (!wildcard) {
        node.match.weight += LITERAL_NAME_WEIGHT;
        parent->match.self.descendant_flags = DESCENDANT_ANY;
        VEC_PUSH(&parent->names, id);
    } else if (streq(name, "**")) {
        node.match.self.repeats = 1;
        parent->match.any_depth = node.match.self;
    } else {
        Glob glob;
        TRY(glob_compile(component, &glob));
        if (parent->globs.len == 1000)
            return -EMLINK;
        node.glob = memcpy(NEW(Glob), &glob, sizeof(glob));
        for (size_t i = 0; i < glob.len; i++)
            node.match.weight += glob.tokens[i].op == GLOB_IN;
        parent->match.self.descendant_flags = DESCENDANT_ANY;
        parent->match.self.globs++;
        VEC_PUSH(&parent->globs, id);
    }
    node.name = TAKE(name);
    VEC_PUSH(&paths->nodes, node);
    *child_id = id;
    return (int)id;
}

static const char *describe_pattern_error(int error)
{
    switch (error) {
    case -E2BIG:
        return "a component with wildcards can be 127 characters long at most";
    case -EILSEQ:
        return "a [set] can hold ASCII characters only";
    case -ENOTSUP:
        return GLOB_CLASS_ERROR;
    case -EMLINK:
        return "one directory can have 1,000 different wildcards at most";
    default:
        return "a range in a [set] runs backwards";
    }
}

/* Drops each "**" that changes nothing: a repeated one, and a last one. */
static char *simplify_pattern(const char *pattern)
{
    Buffer simple = {};
    buffer_add_byte(&simple, '/');
    bool any_depth = false;
    for (Bytes rest = bytes_from_string(pattern), name; (name = path_next(&rest)).len > 0;) {
        if (any_depth && !bytes_equal_nocase(name, "**"))
            path_push(&simple, bytes_from_string("**"));
        any_depth = bytes_equal_nocase(name, "**");
        if (!any_depth)
            path_push(&simple, name);
    }
    return buffer_take(&simple);
}

static void attach_rule(PathNode *node, const PathRule *rule, size_t index)
{
    node->effects |= EFFECT(rule->effect);
    node->match.denies |= (uint8_t)path_rule_class(rule);
    if (rule->effect == PATH_ALLOW_READ)
        node->match.overridden_classes |= (uint8_t)(OVERRIDDEN_CLASSES[rule->source.scope] &
                                                    ~(rule->keeps_private ? 1U << DENY_PRESET : 0));
    VEC_PUSH(&node->rules, (uint32_t)index);
}

int rule_tree_add(PathRuleTree *paths, PathRule rule, Diagnostics *diagnostics)
{
    if (paths->rules.len >= PATHS_MAX_RULES)
        return source_error(diagnostics, rule.source, "more than 100,000 path rules");
    if (paths->nodes.len >= MAX_NODES)
        return source_error(diagnostics, rule.source,
                            "the path rules have more than 250,000 different components");
    AUTO(free) char *pattern = simplify_pattern(rule.pattern);
    if (strlen(pattern) >= PATH_MAX)
        return source_error(diagnostics, rule.source, "a path can be 4,095 bytes long at most");

    uint32_t id = 0;
    for (Bytes rest = bytes_from_string(pattern), name; (name = path_next(&rest)).len > 0;) {
        paths->nodes.items[id].effects_below |= EFFECT(rule.effect);
        int child = ensure_child(paths, id, name);
        if (child < 0)
            return source_error(diagnostics, rule.source, "%s: %s", pattern, describe_pattern_error(child));
        const PathNode *parent = &paths->nodes.items[id];
        if (parent->match.self.repeats)
            paths->nodes.items[parent->parent].match.any_depth = parent->match.self;
        id = (uint32_t)child;
    }

    PathNode *node = &paths->nodes.items[id];
    VEC_EACH(index, &node->rules) {
        const PathRule *other = &paths->rules.items[*index];
        if (other->effect == rule.effect && other->source.scope == rule.source.scope &&
            other->masks == rule.masks && other->staged == rule.staged)
            return 0;
    }
    attach_rule(node, &rule, paths->rules.len);

    rule.pattern = strings_append_owned(&paths->strings, TAKE(pattern));
    if (rule.via)
        rule.via = strings_append_owned(&paths->strings, xstrdup(rule.via));
    VEC_PUSH(&paths->rules, rule);
    return 1;
}

/* Gives a vector its own storage, with the same items. */
#define VEC_UNSHARE(vec) \
    ((vec)->capacity = (vec)->len, \
     (vec)->items = duplicate_items((vec)->items, (vec)->len * sizeof(*(vec)->items)))

static void *duplicate_items(const void *items, size_t size)
{
    return size > 0 ? memcpy(check_alloc(malloc(size)), items, size) : nullptr;
}

int rule_tree_copy(const PathRuleTree *source, unsigned effects, Diagnostics *diagnostics, PathRuleTree *ret)
{
    if (effects == EFFECTS_ALL) {
        *ret = (PathRuleTree){.base = source};
        ret->rules = source->rules;
        ret->nodes = source->nodes;
        VEC_UNSHARE(&ret->rules);
        VEC_UNSHARE(&ret->nodes);
        VEC_EACH(node, &ret->nodes) {
            VEC_UNSHARE(&node->names);
            VEC_UNSHARE(&node->globs);
            VEC_UNSHARE(&node->rules);
        }
    } else {
        rule_tree_init(ret);
        VEC_EACH(rule, &source->rules)
            if (EFFECT(rule->effect) & effects)
                TRY(rule_tree_add(ret, *rule, diagnostics));
    }
    ret->writes_are_open = source->writes_are_open;
    ret->skips_root_globstar = source->skips_root_globstar;
    ret->is_walk_bounded = source->is_walk_bounded;
    ret->is_walk_incomplete = source->is_walk_incomplete;
    return 0;
}

void rule_tree_remove_if(PathRuleTree *paths, bool (*is_removed)(const PathRule *rule))
{
    AUTO(free) uint32_t *node_ids = check_alloc(calloc(paths->rules.len + 1, sizeof(uint32_t)));
    VEC_EACH(node, &paths->nodes) {
        VEC_EACH(index, &node->rules)
            node_ids[*index] = node->match.self.node;
        node->rules.len = 0;
        node->effects = node->effects_below = 0;
        node->match.denies = node->match.overridden_classes = 0;
    }
    size_t kept_count = 0;
    for (size_t i = 0; i < paths->rules.len; i++) {
        if (is_removed(&paths->rules.items[i]))
            continue;
        paths->rules.items[kept_count] = paths->rules.items[i];
        attach_rule(&paths->nodes.items[node_ids[i]], &paths->rules.items[i], kept_count++);
    }
    paths->rules.len = kept_count;
    /* A node's index is greater than its parent's. */
    for (size_t id = paths->nodes.len - 1; id > 0; id--) {
        const PathNode *node = &paths->nodes.items[id];
        paths->nodes.items[node->parent].effects_below |= node->effects | node->effects_below;
    }
    VEC_EACH(node, &paths->nodes) {
        uint32_t any_depth = node->match.any_depth.node;
        if (any_depth && !paths->nodes.items[any_depth].effects_below)
            node->match.any_depth.descendant_flags = 0;
    }
}

bool path_rule_is_staged(const PathRule *rule)
{
    return rule->staged != STAGED_NO;
}

bool path_rule_denies_at_any_depth(const PathRule *rule)
{
    return EFFECT(rule->effect) & EFFECTS_DENY && strstr(rule->pattern, "/**/");
}

int rule_tree_add_literal(PathRuleTree *paths, PathRule rule, Diagnostics *diagnostics)
{
    AUTO(free) char *pattern = glob_escape(rule.pattern);
    rule.pattern = pattern;
    return rule_tree_add(paths, rule, diagnostics);
}

bool rule_tree_contain(const PathRuleTree *paths, const PathRule *rule)
{
    size_t id = 0;
    for (Bytes rest = bytes_from_string(rule->pattern), name; (name = path_next(&rest)).len > 0;) {
        AUTO(free) char *key = get_child_name(name);
        id =
            find_child(paths, get_child_group((uint32_t)id, glob_has_wildcard(name)), bytes_from_string(key));
        if (!id)
            return false;
    }
    return paths->nodes.items[id].effects & EFFECT(rule->effect);
}

static void enter_node(const PathRuleTree *paths, uint32_t id, PathMatch *match)
{
    const PathNode *node = &paths->nodes.items[id];
    match_enter(&match->state, &node->match);

    match->named_readable |= (node->match.overridden_classes & 1U << DENY_TRUSTED) != 0;
    if (match->entered_count < COUNT(match->entered))
        match->entered[match->entered_count++] = id;
}

void rule_tree_step(const PathRuleTree *paths, const PathMatch *directory, Bytes name, PathMatch *ret)
{
    PathMatch next = *directory;
    next.state.count = next.entered_count = 0;
    for (uint32_t i = 0; i < directory->state.count; i++) {
        const struct match_cursor *cursor = &directory->state.active[i];
        if (cursor->repeats)
            match_keep(&next.state, cursor);
        size_t child_id = find_child(paths, get_child_group(cursor->node, false), name);
        if (child_id)
            enter_node(paths, (uint32_t)child_id, &next);
        VEC_EACH(child, &paths->nodes.items[cursor->node].globs)
            if (glob_match(paths->nodes.items[*child].glob, name))
                enter_node(paths, *child, &next);
    }
    match_finish_component(&next.state);
    *ret = next;
}

bool rule_tree_matches_name(const PathRuleTree *paths, const PathMatch *directory, const char *name)
{
    constexpr size_t MAX_LINEAR_SEARCH = 8;
    for (uint32_t i = 0; i < directory->state.count; i++) {
        uint32_t id = directory->state.active[i].node;
        const PathNode *node = &paths->nodes.items[id];
        if (node->names.len > MAX_LINEAR_SEARCH &&
            find_child(paths, get_child_group(id, false), bytes_from_string(name)))
            return true;
        for (size_t k = 0; node->names.len <= MAX_LINEAR_SEARCH && k < node->names.len; k++)
            if (streq(paths->nodes.items[node->names.items[k]].name, name))
                return true;
        VEC_EACH(child, &node->globs)
            if (glob_match(paths->nodes.items[*child].glob, bytes_from_string(name)))
                return true;
    }
    return false;
}

void rule_tree_match(const PathRuleTree *paths, const char *path, PathMatch *ret)
{
    *ret = (PathMatch){};
    enter_node(paths, 0, ret);
    match_finish_component(&ret->state);
    for (Bytes rest = bytes_from_string(path), name; (name = path_next(&rest)).len > 0;)
        rule_tree_step(paths, ret, name, ret);
}

Access path_access(const PathMatch *match)
{
    unsigned denies = match_denies(&match->state);
    if (denies & DENIES_READ)
        return ACCESS_NONE;
    return path_is_granted(match) && !denies ? ACCESS_WRITE : ACCESS_READ;
}

const PathRule *rule_tree_find_deny(const PathRuleTree *paths, const struct match_state *state,
                                    unsigned denies)
{
    for (unsigned kind = 0; kind < DENY_CLASSES; kind++) {
        if (!(denies & match_denies(state) & 1U << kind))
            continue;
        VEC_EACH(index, &paths->nodes.items[state->denied_by[kind]].rules)
            if (path_rule_class(&paths->rules.items[*index]) == 1U << kind)
                return &paths->rules.items[*index];
    }
    return NULL;
}

SubtreeEffects rule_tree_get_subtree_effects(const PathRuleTree *paths, const PathMatch *match)
{
    SubtreeEffects effects = {};
    for (uint32_t i = 0; i < match->state.count; i++) {
        const PathNode *node = &paths->nodes.items[match->state.active[i].node];
        effects.below |= node->effects_below;
        if (node->match.self.repeats)
            effects.by_wildcard |= node->effects_below;
        VEC_EACH(id, &node->globs)
            effects.by_wildcard |= paths->nodes.items[*id].effects | paths->nodes.items[*id].effects_below;
    }
    for (uint32_t i = 0; i < match->entered_count; i++)
        effects.by_position |= paths->nodes.items[match->entered[i]].effects_below;
    return effects;
}

const PathRule *rule_tree_find_below(const PathRuleTree *paths, uint32_t id, unsigned effects)
{
    const PathNode *node = &paths->nodes.items[id];
    VEC_EACH(index, &node->rules)
        if (EFFECT(paths->rules.items[*index].effect) & effects)
            return &paths->rules.items[*index];
    const PathRule *rule = nullptr;
    if (!(node->effects_below & effects))
        return nullptr;
    VEC_EACH(child, &node->names)
        if ((rule = rule_tree_find_below(paths, *child, effects)))
            return rule;
    VEC_EACH(child, &node->globs)
        if ((rule = rule_tree_find_below(paths, *child, effects)))
            return rule;
    return node->match.any_depth.node ? rule_tree_find_below(paths, node->match.any_depth.node, effects)
                                      : nullptr;
}

const PathRule *rule_tree_find_unshared(const PathRuleTree *paths, const PathMatch *match,
                                        const PathMatch *other, unsigned effects)
{
    for (uint32_t i = 0; i < match->state.count; i++) {
        uint32_t id = match->state.active[i].node;
        if (paths->nodes.items[id].effects_below & effects && !match_is_active(&other->state, id))
            return rule_tree_find_below(paths, id, effects);
    }
    return nullptr;
}

bool path_node_has_exceptions(const PathNode *node)
{
    return node->match.denies & DENIES_READ &&
           !(node->match.denies & (1U << DENY_CREDENTIAL | 1U << DENY_PRESET)) &&
           node->effects_below & EFFECT(PATH_ALLOW_READ);
}

bool path_is_fully_denied(const PathRuleTree *paths, const PathMatch *match)
{
    for (unsigned kind = 0; kind < DENY_WRITE; kind++)
        if (match->state.denied[kind] &&
            !path_node_has_exceptions(&paths->nodes.items[match->state.denied_by[kind]]))
            return true;
    return false;
}

bool path_link_is_passable(const PathRuleTree *paths, const PathMatch *match)
{
    for (uint32_t i = 0; i < match->state.count; i++) {
        const PathNode *node = &paths->nodes.items[match->state.active[i].node];
        if (!node->match.self.repeats && node->effects_below & EFFECT(PATH_ALLOW_READ))
            return true;
    }
    return path_access(match) != ACCESS_NONE;
}

void rule_tree_list_names(const PathRuleTree *paths, const PathMatch *match, unsigned effects, NameList *into)
{
    for (uint32_t i = 0; i < match->state.count; i++) {
        const PathNode *node = &paths->nodes.items[match->state.active[i].node];
        VEC_EACH(id, &node->names) {
            const PathNode *child = &paths->nodes.items[*id];
            if ((child->effects | child->effects_below) & effects)
                VEC_PUSH(into, child->name);
        }
    }
}
