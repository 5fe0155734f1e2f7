/* The path rules, compiled into the tree that bpf/include/match.h describes. Every back end queries it. */
#pragma once

#include "base/map.h"
#include "policy/paths/glob.h"
#include "policy/settings/source_location.h"

#define PATHS_MAX_RULES 100000

typedef enum {
    PATH_CREDENTIAL,
    PATH_DENY_READ,
    PATH_ALLOW_READ,
    PATH_ALLOW_WRITE,
    PATH_DENY_WRITE,
    PATH_ALLOW_SOCKET, /* only the kernel guard takes its sockets from the tree */
    PATH_REMOVED_RULE, /* no effect; marks the path of a rule that a reload has removed */
} PathEffect;

#define EFFECT(effect) (1U << (effect))
#define EFFECTS_ALL (~0U)
#define EFFECTS_HIDE (EFFECT(PATH_CREDENTIAL) | EFFECT(PATH_DENY_READ))
#define EFFECTS_DENY (EFFECTS_HIDE | EFFECT(PATH_DENY_WRITE))
#define EFFECTS_ALLOW (EFFECT(PATH_ALLOW_READ) | EFFECT(PATH_ALLOW_WRITE))

/* Whether `run` stages the writes that a write deny refuses elsewhere. */
typedef enum : uint8_t {
    STAGED_NO,
    STAGED_FILE,     /* the file of that name; a directory of that name is ordinary */
    STAGED_TREE,     /* the file or the whole directory */
    STAGED_SETTINGS, /* as STAGED_FILE, and a session cannot remove the host's file either */
} StagedKind;

typedef struct {
    PathEffect effect;
    const char *pattern; /* absolute */
    SourceLocation source;
    const char *via; /* another name of the same file, for which the rule was written */
    StagedKind staged;
    bool masks;         /* it denies the real file behind a mask */
    bool keeps_private; /* an allowRead that lifts denies of the settings, and shows nothing of the host's */
} PathRule;

typedef struct {
    struct match_node match;
    uint32_t parent, depth;
    char *name; /* the literal name, or the wildcard's text */
    Glob *glob;
    bool literal;                      /* neither it nor an ancestor is a wildcard */
    VEC(uint32_t) names, globs, rules; /* indexes of literal and wildcard children, and of its rules */
    unsigned effects, effects_below;
} PathNode;

typedef struct PathRuleTree {
    VEC(PathRule) rules;
    VEC(PathNode) nodes;      /* the first is "/" */
    bool writes_are_open;     /* the session can write wherever nothing denies it */
    bool skips_root_globstar; /* a walk does not search the whole host for rules that start with "**" */
    bool is_walk_bounded;     /* a walk searches only the first directories below a "**" */
    bool is_walk_incomplete;  /* that bound has been reached, so links and hard links can lack their rules */
    Map children;
    Strings strings;
    const struct PathRuleTree
        *base; /* lends the names, globs and `children` entries of its nodes; or nullptr */
} PathRuleTree;

void rule_tree_init(PathRuleTree *paths);
void rule_tree_clear(PathRuleTree *paths);
#define rule_tree_clear_auto rule_tree_clear

/* Returns the bit of the rule's deny_class, or 0. */
unsigned path_rule_class(const PathRule *rule);

/* Adds a copy of `rule`. Returns 1, 0 if its scope has the same rule already, or -EINVAL. */
int rule_tree_add(PathRuleTree *paths, PathRule rule, Diagnostics *diagnostics);
/* rule_tree_add() for a rule whose pattern is a literal path. */
int rule_tree_add_literal(PathRuleTree *paths, PathRule rule, Diagnostics *diagnostics);

/* Initialises *ret with those rules of `source` whose EFFECT() bit is in `effects`. The sources of the rules
 * stay borrowed. With EFFECTS_ALL, `source` itself must stay unchanged while *ret is used. Clear *ret after a
 * failure too. */
int rule_tree_copy(const PathRuleTree *source, unsigned effects, Diagnostics *diagnostics, PathRuleTree *ret);

/* Removes each rule for which `is_removed` returns true. */
void rule_tree_remove_if(PathRuleTree *paths, bool (*is_removed)(const PathRule *rule));
bool path_rule_is_staged(const PathRule *rule);
/* Whether the rule is a deny with a "**" component. */
bool path_rule_denies_at_any_depth(const PathRule *rule);

/* Whether `paths` has a rule with the pattern and effect of `rule`, which is from another tree. */
bool rule_tree_contain(const PathRuleTree *paths, const PathRule *rule);

/* The state of the matcher at one path. */
typedef struct {
    struct match_state state;
    bool named_readable; /* a trusted allowRead covers it */
    /* The nodes that its last component matched. */
    uint32_t entered[MATCH_MAX_ACTIVE], entered_count;
} PathMatch;

/* `path` is absolute and has no links, "." or "..". */
void rule_tree_match(const PathRuleTree *paths, const char *path, PathMatch *ret);
/* Matches the entry `name` of `directory`. `ret` can be the same object as `directory`. */
void rule_tree_step(const PathRuleTree *paths, const PathMatch *directory, Bytes name, PathMatch *ret);
/* Whether an entry's name matches a component of some rule. If not, it has its directory's access. */
bool rule_tree_matches_name(const PathRuleTree *paths, const PathMatch *directory, const char *name);

typedef enum {
    ACCESS_NONE,
    ACCESS_READ,
    ACCESS_WRITE,
} Access;

Access path_access(const PathMatch *match);

/* Whether an allowWrite matches, regardless of denies. */
static inline bool path_is_granted(const PathMatch *match)
{
    return match->state.denied[GRANT_WRITE] != 0;
}

/* Returns the rule that causes one of the deny classes in `denies`, or NULL if none applies. */
const PathRule *rule_tree_find_deny(const PathRuleTree *paths, const struct match_state *state,
                                    unsigned denies);

/* The effects of the rules that can match below a path, as sets of EFFECT() bits. */
typedef struct {
    unsigned below;
    unsigned by_wildcard; /* these need a listing of the directory */
    unsigned by_position; /* these would stop matching if the directory were renamed */
} SubtreeEffects;

SubtreeEffects rule_tree_get_subtree_effects(const PathRuleTree *paths, const PathMatch *match);

/* Returns a rule with one of `effects` that can match below `match`, and not likewise below `other`; or NULL.
 */
const PathRule *rule_tree_find_unshared(const PathRuleTree *paths, const PathMatch *match,
                                        const PathMatch *other, unsigned effects);
/* Returns a rule with one of `effects` at or below the node with index `id`, or NULL. */
const PathRule *rule_tree_find_below(const PathRuleTree *paths, uint32_t id, unsigned effects);

/* Whether a directory's deny has no exceptions, so that its files are denied under their other names too. A
 * directory with an allowRead inside, such as a home, shares files with caches and projects by design. */
bool path_is_fully_denied(const PathRuleTree *paths, const PathMatch *match);
bool path_node_has_exceptions(const PathNode *node);

/* Whether a symbolic link at this path can be followed. A denied one can if an allowRead lies below
 * it, such as ~/.ssh/config where ~/.ssh is a link. */
bool path_link_is_passable(const PathRuleTree *paths, const PathMatch *match);

typedef VEC(const char *) NameList;
/* Appends the literal names directly below `match` that lead to one of `effects`. `paths` owns them. */
void rule_tree_list_names(const PathRuleTree *paths, const PathMatch *match, unsigned effects,
                          NameList *into);
