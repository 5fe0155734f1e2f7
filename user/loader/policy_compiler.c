#include "loader/policy_compiler.h"

#define NODE_UNLABELLED (1U << 31)
#define MIN_AFFIX_LENGTH 2

static void set_bits(uint8_t *byte, unsigned bits)
{
    __atomic_fetch_or(byte, (uint8_t)bits, __ATOMIC_SEQ_CST);
}

void filter_add(struct global_state *shared, uint64_t key, unsigned kinds)
{
    for (uint32_t probe = 0; probe < FILTER_PROBES; probe++)
        set_bits(&shared->filter[filter_slot(key, probe)], kinds);
}

unsigned filter_kinds(unsigned denies)
{
    return (denies & DENIES_READ ? FILTER_READ : 0) | (denies & DENIES_WRITE ? FILTER_WRITE : 0);
}

static uint64_t get_name_tail(Bytes name)
{
    uint64_t tail = 0;
    for (size_t i = 0; i < name.len; i++)
        tail = tail >> 8 | (uint64_t)(uint8_t)name.data[i] << 56;
    return tail;
}

static bool is_literal(const Glob *glob, size_t at)
{
    const struct glob_token *token = &glob->tokens[at];
    return token->op == GLOB_IN && token->low == token->high && (at == 0 || token[-1].op != GLOB_OR);
}

/* Adds the wildcard's literal prefix or suffix, whichever is longer, to the filter. */
static bool anchor_glob(struct global_state *shared, const Glob *glob, unsigned kinds)
{
    uint64_t head = 0, tail = 0;
    size_t prefix = 0, suffix = 0, end = glob->len - 1;
    for (; prefix < 8 && is_literal(glob, prefix); prefix++)
        head |= (uint64_t)glob->tokens[prefix].low << 8 * prefix;
    for (; suffix < 8 && suffix < end && is_literal(glob, end - 1 - suffix); suffix++)
        tail |= (uint64_t)glob->tokens[end - 1 - suffix].low << (56 - 8 * suffix);
    if (size_max(prefix, suffix) < MIN_AFFIX_LENGTH)
        return false;
    if (prefix >= suffix) {
        filter_add(shared, filter_prefix_key(head, prefix), kinds);
        set_bits(&shared->prefixes[head & 0xffff], 1U << (prefix - 1));
    } else {
        filter_add(shared, filter_suffix_key(tail, suffix), kinds);
        set_bits(&shared->suffixes[tail >> 48], 1U << (suffix - 1));
    }
    return true;
}

/* Every path that a deny covers holds each component of its pattern. The filter gets the last one that
 * it can recognise. */
static void anchor_node(Compiled *compiled, uint32_t id, unsigned kinds)
{
    for (; id != 0; id = compiled->paths->nodes.items[id].parent) {
        const PathNode *node = &compiled->paths->nodes.items[id];
        if (node->match.self.repeats || (node->glob && !anchor_glob(compiled->shared, node->glob, kinds)))
            continue;
        if (!node->glob)
            filter_add(compiled->shared,
                       filter_name_key(get_name_tail(bytes_from_string(node->name)), strlen(node->name)),
                       kinds);
        compiled->nodes[id].anchors |= (uint8_t)kinds;
        return;
    }
    compiled->mode |= kinds;
}

static uint8_t get_descendant_flags(const PathNode *node, unsigned effects)
{
    unsigned below = node->effects_below & effects;
    unsigned reserving =
        EFFECT(PATH_DENY_WRITE) | (node->literal ? EFFECTS_HIDE | EFFECT(PATH_ALLOW_SOCKET) : 0);
    if (!node->match.self.descendant_flags || !below)
        return 0;
    return DESCENDANT_ANY | (below & EFFECTS_DENY ? DESCENDANT_DENY : 0) |
           (below & EFFECT(PATH_ALLOW_READ) ? DESCENDANT_ALLOW : 0) |
           (below & reserving ? DESCENDANT_RESERVED : 0);
}

static void number_nodes(Compiled *compiled, uint16_t flags, Labels *labels)
{
    const PathRuleTree *paths = compiled->paths;
    VEC_EACH(label, &labels->labels)
        label->classes = 0;
    for (uint32_t id = 0; id < paths->nodes.len; id++) {
        const PathNode *node = &paths->nodes.items[id];
        struct match_node *match = &compiled->nodes[id].match;
        *match = node->match;
        match->self.descendant_flags =
            get_descendant_flags(node, flags & SESSION_NO_WRITES ? ~0U : ~EFFECT(PATH_ALLOW_WRITE));
        match->self.node =
            match->denies & DENIES_WRITE ? labels_number(labels, paths, node) : NODE_UNLABELLED | id;
        if (path_node_has_exceptions(node))
            match->self.node |= NODE_HAS_EXCEPTIONS;
        if (match->self.repeats)
            compiled->nodes[node->parent].match.any_depth = match->self;
        if (filter_kinds(match->denies))
            anchor_node(compiled, id, filter_kinds(match->denies));
    }
}

void compiled_add(Compiled *compiled, struct rule_key key, struct match_node node)
{
    VEC_PUSH(&compiled->keys, key);
    VEC_PUSH(&compiled->values, (union rule_value){.node = node});
}

static union rule_value *get_last_value(const Compiled *compiled)
{
    return &compiled->values.items[compiled->values.len - 1];
}

static void add_glob(Compiled *compiled, struct rule_key key, uint32_t id)
{
    const Glob *glob = compiled->paths->nodes.items[id].glob;
    const struct match_node *match = &compiled->nodes[id].match;
    uint16_t parts = (uint16_t)((glob->len + TOKENS_PER_PART - 1) / TOKENS_PER_PART);
    compiled_add(compiled, key, *match);
    get_last_value(compiled)->parts = parts;
    for (uint16_t part = 0; part < parts; part++) {
        compiled_add(compiled,
                     (struct rule_key){.node = match->self.node, .kind = RULE_TOKENS, .index = part}, *match);
        memcpy(get_last_value(compiled)->tokens, &glob->tokens[(size_t)part * TOKENS_PER_PART],
               sizeof(union rule_value));
    }
}

static void add_children(Compiled *compiled, uint32_t id)
{
    const PathNode *node = &compiled->paths->nodes.items[id];
    uint32_t number = compiled->nodes[id].match.self.node;
    VEC_EACH(child, &node->names) {
        const char *name = compiled->paths->nodes.items[*child].name;
        __u64 words[MATCH_NAME_SIZE / 8] = {};
        size_t length = strlen(name);
        if (length >= sizeof(words))
            continue;                /* no file has such a name */
        memcpy(words, name, length); /* NOLINT(bugprone-not-null-terminated-result) */
        uint64_t hash = hash_name(compiled->shared->seed, words, (uint32_t)length);
        compiled_add(compiled, (struct rule_key){.hash = hash, .node = number, .kind = RULE_NAME},
                     compiled->nodes[*child].match);
    }
    VEC_EACH(child, &node->globs)
        add_glob(compiled,
                 (struct rule_key){
                     .node = number, .kind = RULE_GLOB, .index = (uint16_t)(child - node->globs.items)},
                 *child);
}

void compile_tree(const PathRuleTree *paths, uint16_t flags, Labels *labels, struct global_state *shared,
                  Compiled *ret)
{
    *ret = (Compiled){.paths = paths,
                      .shared = shared,
                      .nodes = check_alloc(calloc(paths->nodes.len, sizeof(CompiledNode)))};
    ret->mode = MODE_GUARDED | (flags & SESSION_AUDIT ? 0 : MODE_ENFORCED) |
                (flags & SESSION_NO_WRITES ? MODE_ALL_WRITES : 0);
    number_nodes(ret, flags, labels);
    compiled_add(ret, (struct rule_key){.kind = RULE_HEADER}, ret->nodes[0].match);
    get_last_value(ret)->flags = flags;
    get_last_value(ret)->serial = arc4random();
    for (uint32_t id = 0; id < paths->nodes.len; id++)
        add_children(ret, id);
}

void compiled_clear(Compiled *compiled)
{
    free(compiled->nodes);
    free(compiled->keys.items);
    free(compiled->values.items);
}
