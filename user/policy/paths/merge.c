#include "policy/paths/merge.h"

#include "base/path.h"
#include "policy/paths/pattern_expansion.h"
#include "policy/workload.h"

typedef struct {
    const BaseDirectories *directories;
    PathRuleTree *paths;
    Diagnostics *diagnostics;
    const SettingsFile *file;
    const char *disabled_by; /* the file whose filesystem.disabled applies to this one, or NULL */
    bool managed_reads_only; /* allowManagedReadPathsOnly */
    bool masks;              /* see PathRule.masks */
} Merge;

static const struct {
    const char *key, *tool;
    PathEffect effect;
} LISTS[] = {
    {.key = "sandbox.filesystem.denyRead", .effect = PATH_DENY_READ},
    {.key = "sandbox.filesystem.denyWrite", .effect = PATH_DENY_WRITE},
    {.key = "sandbox.filesystem.deny", .effect = PATH_DENY_READ},
    {.key = "sandbox.filesystem.deny", .effect = PATH_DENY_WRITE},
    {.key = "sandbox.filesystem.allowRead", .effect = PATH_ALLOW_READ},
    {.key = "sandbox.filesystem.allowWrite", .effect = PATH_ALLOW_WRITE},
    {.key = "permissions.deny", .tool = "Read", .effect = PATH_DENY_READ},
    {.key = "permissions.deny", .tool = "Edit", .effect = PATH_DENY_WRITE},
    {.key = "permissions.deny", .tool = "Write", .effect = PATH_DENY_WRITE},
    {.key = "permissions.additionalDirectories", .effect = PATH_ALLOW_WRITE},
    {.key = "permissions.allow", .tool = "Edit", .effect = PATH_ALLOW_WRITE},
};

/* Returns the reason to ignore this file's rules with `effect`, or NULL. The caller frees it. */
static char *get_ignore_reason(const Merge *merge, PathEffect effect)
{
    Scope scope = merge->file->scope;
    if (scope == SCOPE_PRESET || effect == PATH_CREDENTIAL)
        return NULL;
    if (merge->disabled_by)
        return xasprintf("%s sets filesystem.disabled", merge->disabled_by);
    if (effect == PATH_ALLOW_READ && merge->managed_reads_only && scope != SCOPE_MANAGED)
        return xstrdup("managed settings set allowManagedReadPathsOnly");
    return NULL;
}

/* `argument` is the path inside a permission such as Read(), or NULL if `node` is the path itself. */
static int add_rule(const Merge *merge, PathEffect effect, const cJSON *node, const char *argument)
{
    PathSpec spec = {.text = argument ? argument : node->valuestring,
                     .source = settings_locate(merge->file, node),
                     .permission = argument,
                     .deny = EFFECT(effect) & EFFECTS_DENY};
    AUTO(strings_clear) Strings patterns = {};
    TRY(path_spec_expand(merge->directories, spec, merge->diagnostics, &patterns));
    if (merge->directories->workload && !workload_home_accepts(merge->directories->home, patterns.items[0]))
        return 0;

    AUTO(free) char *reason = get_ignore_reason(merge, effect);
    if (reason) {
        source_warn(merge->diagnostics, spec.source, "ignored \"%s\": %s", node->valuestring, reason);
        return 0;
    }
    /* The project is writable already, and a symbolic link could extend such a rule beyond it. */
    if (effect == PATH_ALLOW_WRITE && !scope_is_trusted(spec.source.scope)) {
        AUTO(free) char *project = glob_escape(merge->directories->project);
        if (path_strip_prefix(patterns.items[0], project))
            return 0;
        source_warn(merge->diagnostics, spec.source,
                    "ignored \"%s\": a repository's settings can allow writes inside the project only",
                    node->valuestring);
        diagnostics_add_remedy(merge->diagnostics, nullptr, UNTRUSTED_SCOPE_REMEDY);
        return 0;
    }
    VEC_EACH(pattern, &patterns) {
        PathRule rule = {.effect = effect, .pattern = *pattern, .source = spec.source, .masks = merge->masks};
        TRY(rule_tree_add(merge->paths, rule, merge->diagnostics));
    }
    return 0;
}

static int merge_file(const Merge *merge)
{
    JSON_EACH(entry, settings_get(merge->file, "sandbox.credentials.files")) {
        Merge entry_merge = *merge;
        entry_merge.masks = streq(json_text(entry, "mode"), "mask");
        TRY(add_rule(&entry_merge, PATH_CREDENTIAL, json_get(entry, "path"), nullptr));
    }
    const cJSON *ca_key = settings_get(merge->file, "sandbox.network.tlsTerminate.caKeyPath");
    if (ca_key)
        TRY(add_rule(merge, PATH_CREDENTIAL, ca_key, nullptr));
    ARRAY_EACH(list, LISTS) {
        if (list->effect == PATH_ALLOW_WRITE && merge->directories->workload)
            continue; /* a workload can write by default */
        JSON_EACH(entry, settings_get(merge->file, list->key)) {
            AUTO(free) char *argument = NULL;
            if (list->tool)
                TRY(settings_parse_permission(merge->file, entry, list->tool,
                                              list->effect != PATH_ALLOW_WRITE, merge->diagnostics,
                                              &argument));
            if (!list->tool || argument)
                TRY(add_rule(merge, list->effect, entry, argument));
        }
    }
    return 0;
}

/* Warns about each allowRead that a stronger deny overrides. */
static void warn_about_overridden_allows(const PathRuleTree *paths, Diagnostics *diagnostics)
{
    VEC_EACH(rule, &paths->rules) {
        if (rule->effect != PATH_ALLOW_READ || rule->source.scope == SCOPE_PRESET)
            continue;
        AUTO(free) char *path = glob_unescape(bytes_from_string(rule->pattern));
        PathMatch match;
        rule_tree_match(paths, path, &match);
        const PathRule *deny = rule_tree_find_deny(paths, &match.state, DENIES_READ);
        AUTO(free) char *location = deny ? source_text(deny->source) : NULL;
        if (deny)
            source_warn(diagnostics, rule->source, "allowRead cannot reopen %s, which %s denies", path,
                        location);
    }
}

int filesystem_merge(const Settings *settings, const BaseDirectories *directories, PathRuleTree *paths,
                     Diagnostics *diagnostics)
{
    Setting disabled = settings_find(settings, "sandbox.filesystem.disabled", SCOPES_TRUSTED, diagnostics);
    BaseDirectories with_home = *directories;
    Merge merge = {.directories = &with_home, .paths = paths, .diagnostics = diagnostics};
    merge.managed_reads_only = settings_is_true(settings, "sandbox.filesystem.allowManagedReadPathsOnly",
                                                SCOPES_MANAGED, diagnostics);
    VEC_EACH(file, settings) {
        bool is_disabled = cJSON_IsTrue(disabled.value) && file->scope >= disabled.file->scope;
        merge.file = file;
        merge.disabled_by = is_disabled ? disabled.file->path : nullptr;
        /* The preset applies to every home that the caller's tools might use. */
        size_t home_count = file->scope == SCOPE_PRESET || directories->workload ? directories->homes.len : 1;
        for (size_t i = 0; i < home_count; i++) {
            with_home.home = directories->homes.items[i];
            TRY(merge_file(&merge));
        }
    }
    warn_about_overridden_allows(paths, diagnostics);
    return 0;
}
