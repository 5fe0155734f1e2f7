#include "policy/masked_files.h"

#include "base/path.h"
#include "os/file.h"

/* Returns a deny that ends at `match`. A mask overrides a denyRead of a parent, as an allowRead would. */
static const PathRule *find_deny_at(const PathRuleTree *paths, const PathMatch *match, bool is_file)
{
    for (uint32_t i = 0; i < match->entered_count; i++) {
        VEC_EACH(index, &paths->nodes.items[match->entered[i]].rules) {
            const PathRule *rule = &paths->rules.items[*index];
            if (!rule->masks && rule->source.scope != SCOPE_PRESET &&
                (rule->effect == PATH_CREDENTIAL || (is_file && rule->effect == PATH_DENY_READ)))
                return rule;
        }
    }
    return NULL;
}

const PathRule *masked_file_find_deny(const PathRuleTree *paths, const char *path, Scope scope)
{
    PathMatch match;
    rule_tree_match(paths, "/", &match);
    const PathRule *deny = find_deny_at(paths, &match, false);
    for (Bytes rest = bytes_from_string(path), name; !deny && (name = path_next(&rest)).len > 0;) {
        rule_tree_step(paths, &match, name, &match);
        deny = find_deny_at(paths, &match, rest.len == 0);
    }
    if (deny || scope == SCOPE_MANAGED)
        return deny;
    return rule_tree_find_deny(paths, &match.state, 1U << DENY_MANAGED);
}

char *masked_file_get_mount_point(const Credential *file)
{
    AUTO(free) char *directory = path_join(file->name, "..");
    AUTO(free) char *real = path_resolve(directory);
    return real ? path_join(real, strrchr(file->name, '/') + 1) : NULL;
}

/* A repository could ship a link to a credential under the masked name, and read what is not masked. */
static bool links_to_denied_file(const Policy *policy, const char *path, const char *real)
{
    PathMatch from, to;
    rule_tree_match(&policy->paths, path, &from);
    rule_tree_match(&policy->paths, real, &to);
    return path_is_granted(&from) && !path_is_granted(&to) &&
           match_denies(&to.state) & DENIES_READ & ~(1U << DENY_CREDENTIAL);
}

static char *get_deny_reason(const Policy *policy, const Credential *file, bool can_mount)
{
    if (!can_mount)
        return xstrdup("only `run` and credguard-runc can show a copy");
    struct stat status;
    AUTO(free) char *real = policy->directories.workload ? NULL : path_resolve(file->name);
    const PathRule *deny = masked_file_find_deny(&policy->paths, file->name, file->source.scope);
    if (real && !deny)
        deny = masked_file_find_deny(&policy->paths, real, file->source.scope);
    AUTO(free) char *location = deny ? source_text(deny->source) : NULL;
    if (deny)
        return xasprintf("%s denies it", location);
    if (real && negative_errno(stat(real, &status)) == 0 && !S_ISREG(status.st_mode))
        return xstrdup(S_ISDIR(status.st_mode) ? "it is a directory" : "it is not a regular file");
    if (real && links_to_denied_file(policy, file->name, real))
        return xasprintf("a link in a writable directory leads to %s", real);
    return NULL;
}

int validate_masked_files(Policy *policy, bool can_mount, Diagnostics *diagnostics)
{
    VEC_EACH(file, &policy->credentials.rules) {
        if (!file->is_file || !file->masked)
            continue;
        AUTO(free) char *reason = get_deny_reason(policy, file, can_mount);
        if (reason)
            source_warn(diagnostics, file->source, "%s is denied, not masked: %s", file->name, reason);
        file->masked = !reason;

        /* Lets denied links in the path be followed. The mask's own deny still covers the real file. */
        AUTO(free)
        char *mount_point = policy->directories.workload ? NULL : masked_file_get_mount_point(file);
        SourceLocation source = {.scope = SCOPE_PRESET, .file = "the way to a masked file"};
        PathRule rule = {.effect = PATH_ALLOW_READ, .pattern = file->name, .source = source};
        if (file->masked && mount_point && !streq(mount_point, file->name))
            TRY(rule_tree_add_literal(&policy->paths, rule, diagnostics));
    }
    return 0;
}
