#include "staging/names.h"

#include <pthread.h>

#include "base/json.h"
#include "base/path.h"
#include "base/text.h"

static const char TABLE_TEXT[] = {
#embed "policy/staged.json" suffix(, 0)
};

/* The source of the rules that do not apply to installed packages: no editor or agent is opened in one. */
static const char TOOLS[] = "tools";
static const char POLICY[] = "policy";

static cJSON *table;

static void parse_table(void)
{
    table = check_alloc(cJSON_Parse(TABLE_TEXT));
}

static const cJSON *get_table(const char *key)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, parse_table);
    return json_get(table, key);
}

static int add_pattern(PathRuleTree *names, const char *pattern, StagedKind kind, const char *group,
                       Diagnostics *diagnostics)
{
    AUTO(free) char *folded = text_copy_lower_case(pattern);
    PathRule rule = {.effect = PATH_DENY_WRITE,
                     .pattern = folded,
                     .source = {.scope = SCOPE_BUILT_IN, .file = group},
                     .staged = kind};
    return rule_tree_add(names, rule, diagnostics);
}

static int add_list(PathRuleTree *names, const char *group, const char *key, StagedKind kind,
                    Diagnostics *diagnostics)
{
    JSON_EACH(entry, json_get(get_table(group), key)) {
        AUTO(free) char *pattern = xasprintf("/**/%s", entry->valuestring);
        TRY(add_pattern(names, pattern, kind, group, diagnostics));
    }
    return 0;
}

int staged_names_build(const PathRuleTree *paths, Diagnostics *diagnostics, PathRuleTree *ret)
{
    static const char *const GROUPS[] = {"git", TOOLS};
    rule_tree_init(ret);
    ARRAY_EACH(group, GROUPS) {
        TRY(add_list(ret, *group, "files", STAGED_FILE, diagnostics));
        TRY(add_list(ret, *group, "directories", STAGED_TREE, diagnostics));
    }
    VEC_EACH(rule, &paths->rules)
        if (rule->staged)
            TRY(add_pattern(ret, rule->pattern, rule->staged, POLICY, diagnostics));
    return 0;
}

static bool is_package_directory(Bytes name)
{
    JSON_EACH(entry, get_table("packageDirectories"))
        if (bytes_equal(name, bytes_from_string(entry->valuestring)))
            return true;
    return false;
}

static bool ends_in_packages(const char *path, bool includes_last)
{
    for (Bytes rest = bytes_from_string(path), name; (name = path_next(&rest)).len > 0;)
        if ((includes_last || rest.len > 0) && is_package_directory(name))
            return true;
    return false;
}

bool path_is_in_packages(const char *path)
{
    return ends_in_packages(path, /* includes_last= */ false);
}

bool path_is_in_git_directory(const char *path)
{
    return strcasestr(path, "/.git/");
}

StagedName staged_names_find(const PathRuleTree *names, const char *path, bool is_directory,
                             size_t skipped_length)
{
    AUTO(free) char *folded = text_copy_lower_case(path);
    PathMatch match;
    rule_tree_match(names, "/", &match);
    bool is_in_packages = false;
    for (Bytes rest = bytes_from_string(folded), name; (name = path_next(&rest)).len > 0;) {
        rule_tree_step(names, &match, name, &match);
        StagedName found = {.length = (size_t)(name.data + name.len - folded), .is_from_table = true};
        bool is_file = !is_directory && !folded[found.length];
        if (match.state.denied[DENY_CREDENTIAL] == MATCH_OVERFLOW)
            found.kind = STAGED_TREE;
        for (uint32_t i = 0; i < match.entered_count; i++) {
            VEC_EACH(index, &names->nodes.items[match.entered[i]].rules) {
                const PathRule *rule = &names->rules.items[*index];
                if ((!is_file && rule->staged != STAGED_TREE) ||
                    (is_in_packages && rule->source.file == TOOLS))
                    continue;
                if (rule->staged > found.kind)
                    found.kind = rule->staged;
                found.is_from_table &= rule->source.file != POLICY;
            }
        }
        if (found.kind && found.length > skipped_length)
            return found;
        is_in_packages |= is_package_directory(name);
    }
    return (StagedName){};
}

static void match_folded(const PathRuleTree *names, const char *path, PathMatch *ret)
{
    AUTO(free) char *folded = text_copy_lower_case(path);
    rule_tree_match(names, folded, ret);
}

bool staged_names_continue(const PathRuleTree *names, const char *path)
{
    PathMatch match;
    match_folded(names, path, &match);
    return rule_tree_get_subtree_effects(names, &match).by_position &&
           (!path_is_in_packages(path) || strcasestr(path, "/.git"));
}

static bool is_git_directory_or_below(const char *path)
{
    return path_is_in_git_directory(path) || bytes_has_suffix_nocase(bytes_from_string(path), "/.git");
}

bool staged_names_are_equivalent(const PathRuleTree *names, const char *first, const char *second)
{
    PathMatch first_match, second_match;
    match_folded(names, first, &first_match);
    match_folded(names, second, &second_match);
    return !rule_tree_find_unshared(names, &first_match, &second_match, EFFECTS_DENY) &&
           !rule_tree_find_unshared(names, &second_match, &first_match, EFFECTS_DENY) &&
           ends_in_packages(first, true) == ends_in_packages(second, true) &&
           is_git_directory_or_below(first) == is_git_directory_or_below(second);
}
