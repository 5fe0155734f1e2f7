#include "policy/paths/agent_state.h"

#include "policy/agent_sandbox.h"
#include "policy/masked_files.h"
#include "policy/paths/pattern_expansion.h"

/* Makes each deny of exactly `pattern` apply only to the real file, as a mask's deny does. */
static void allow_copy(Policy *policy, const char *pattern)
{
    VEC_EACH(rule, &policy->paths.rules)
        if (EFFECT(rule->effect) & EFFECTS_HIDE && rule->source.scope != SCOPE_MANAGED &&
            rule->source.scope != SCOPE_PRESET && streq(rule->pattern, pattern))
            rule->masks = true;
    AUTO(free) char *path = glob_unescape(bytes_from_string(pattern));
    PathMatch match;
    rule_tree_match(&policy->paths, path, &match);
    VEC_EACH(file, &policy->config_files.files)
        if (streq(file->path, path) && path_access(&match) == ACCESS_NONE)
            file->is_overridden = masked_file_find_deny(&policy->paths, path, SCOPE_PROFILE);
}

static int expand_paths(const Policy *policy, const SettingsFile *profile, const char *key,
                        Diagnostics *diagnostics, Strings *into)
{
    JSON_EACH(entry, profile ? settings_get(profile, key) : nullptr) {
        PathSpec spec = {.text = entry->valuestring, .source = settings_locate(profile, entry)};
        TRY(path_spec_expand(&policy->directories, spec, diagnostics, into));
    }
    return 0;
}

int agent_sandbox_allow_state(Policy *policy, const Settings *settings, Diagnostics *diagnostics)
{
    const SettingsFile *profile = agent_sandbox_find_profile(settings);
    AUTO(strings_clear) Strings patterns = {};
    if (settings_is_true(settings, "sandbox.filesystem.allowManagedReadPathsOnly", SCOPES_MANAGED, nullptr))
        return 0;
    TRY(expand_paths(policy, profile, "ownSandbox.allowRead", diagnostics, &patterns));
    VEC_EACH(pattern, &patterns) {
        PathRule rule = {.effect = PATH_ALLOW_READ,
                         .pattern = *pattern,
                         .source = {.scope = SCOPE_PROFILE, .file = profile->path},
                         .keeps_private = true};
        TRY(rule_tree_add(&policy->paths, rule, diagnostics));
    }
    return 0;
}

int agent_sandbox_allow_copies(Policy *policy, const Settings *settings, Diagnostics *diagnostics)
{
    AUTO(strings_clear) Strings patterns = {};
    TRY(expand_paths(policy, agent_sandbox_find_profile(settings), "ownSandbox.copies", diagnostics,
                     &patterns));
    VEC_EACH(pattern, &patterns)
        allow_copy(policy, *pattern);
    return 0;
}
