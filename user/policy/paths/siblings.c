#include "policy/paths/siblings.h"

#include <ctype.h>
#include <limits.h>

#include "base/path.h"
#include "os/file.h"

/* `suffix` follows a dot, and can go on after the word, as in "bak.1" or "tmp.4242". */
static bool is_sibling_suffix(const char *suffix)
{
    static const char *const WORDS[] = {"lock", "bak", "backup", "old", "orig",
                                        "save", "tmp", "temp",   "new", "corrupted"};
    ARRAY_EACH(word, WORDS) {
        const char *rest = skip_prefix(suffix, *word);
        if (rest && !isalpha((unsigned char)*rest))
            return true;
    }
    return *suffix && suffix[strspn(suffix, "0123456789.-_~")] == '\0';
}

void siblings_list_originals(const char *path, Strings *into)
{
    const char *name = strrchr(path, '/') + 1;
    int directory_length = (int)(name - path), length = (int)strlen(name);
    if (length < 2)
        return;
    if (name[length - 1] == '~')
        strings_append_owned(into, xasprintf("%.*s", directory_length + length - 1, path));
    if (length > 2 && name[0] == '#' && name[length - 1] == '#') /* Emacs */
        strings_append_owned(into, xasprintf("%.*s%.*s", directory_length, path, length - 2, name + 1));
    /* Vim adds a leading dot only if there is none. */
    if (length > 5 && name[0] == '.' && skip_prefix(name + length - 4, ".sw"))
        for (int skipped = 0; skipped < 2; skipped++)
            strings_append_owned(
                into, xasprintf("%.*s%.*s", directory_length, path, length - 4 - skipped, name + skipped));
    for (const char *dot = name; (dot = strchr(dot + 1, '.'));)
        if (is_sibling_suffix(dot + 1))
            strings_append_owned(into, xasprintf("%.*s", (int)(dot - path), path));
}

bool siblings_is_allowed(const PathRuleTree *paths, const PathMatch *match)
{
    for (uint32_t i = 0; i < match->entered_count; i++)
        if (paths->nodes.items[match->entered[i]].match.overridden_classes & 1U << DENY_TRUSTED)
            return true;
    return false;
}

const PathRule *siblings_find_deny(const PathRuleTree *paths, const char *path)
{
    AUTO(strings_clear) Strings originals = {};
    siblings_list_originals(path, &originals);
    VEC_EACH(original, &originals) {
        PathMatch match;
        rule_tree_match(paths, *original, &match);
        const PathRule *rule =
            rule_tree_find_deny(paths, &match.state, 1U << DENY_CREDENTIAL | 1U << DENY_PRESET);
        if (rule && (rule->source.scope == SCOPE_PRESET || rule->masks))
            return rule;
    }
    return nullptr;
}

int siblings_add_rules(PathRuleTree *paths, PathRule rule, bool denies_lock, Diagnostics *diagnostics)
{
    AUTO(strings_clear) Strings siblings = {};
    AUTO(listing_clear) DirectoryListing listing = {};
    AUTO(free) char *directory = path_join(rule.pattern, "..");
    AUTO(free) char *lock = xasprintf("%s.lock", rule.pattern);
    strings_add_unique(&siblings, lock);
    strings_append_owned(&siblings, xasprintf("%s~", rule.pattern));
    (void)listing_read(AT_FDCWD, directory, &listing);
    VEC_EACH(entry, &listing.entries) {
        if (!strstr(entry->name, strrchr(rule.pattern, '/') + 1))
            continue;
        AUTO(strings_clear) Strings originals = {};
        AUTO(free) char *path = path_join(directory, entry->name);
        siblings_list_originals(path, &originals);
        if (strings_contain(&originals, rule.pattern))
            strings_add_unique(&siblings, path);
    }
    AUTO(free) char *original = xstrdup(rule.pattern);
    rule.via = original;
    VEC_EACH(sibling, &siblings) {
        rule.pattern = *sibling;
        if (strlen(strrchr(*sibling, '/') + 1) <= NAME_MAX && (denies_lock || !streq(*sibling, lock)))
            TRY(rule_tree_add_literal(paths, rule, diagnostics));
    }
    return 0;
}
