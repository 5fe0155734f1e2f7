#include "policy/load.h"

#include "policy/agent_sandbox.h"
#include "policy/config_discovery.h"
#include "policy/fleet_files.h"
#include "policy/home_agents.h"
#include "policy/home_config.h"
#include "policy/home_paths.h"
#include "policy/home_toolchains.h"
#include "policy/masked_files.h"
#include "policy/paths/agent_state.h"
#include "policy/paths/git.h"
#include "policy/paths/merge.h"
#include "policy/paths/symlinks.h"
#include "policy/paths/write_protection.h"
#include "policy/session_view.h"
#include "policy/settings/preset.h"
#include "policy/settings/schema.h"
#include "policy/shell_includes.h"
#include "policy/workload.h"

static void list_scalar_settings(Policy *policy, const Settings *settings)
{
    static const struct {
        const char *key;
        unsigned scopes;
    } KEYS[] = {
        {"sandbox.credentials.preset", SCOPES_TRUSTED},
        {"sandbox.credentials.allowPlaintextInject", SCOPES_TRUSTED},
        {"sandbox.credentials.allowIssuers", SCOPES_TRUSTED},
        {"sandbox.credentials.sigv4.streaming", SCOPES_TRUSTED},
        {"sandbox.credentials.sigv4.presigned", SCOPES_TRUSTED},
        {"sandbox.credentials.sigv4.sigv4a", SCOPES_TRUSTED},
        {"sandbox.filesystem.disabled", SCOPES_TRUSTED},
        {"sandbox.filesystem.allowManagedReadPathsOnly", SCOPES_MANAGED},
        {"sandbox.network.tlsTerminate", SCOPES_TRUSTED},
        {"sandbox.network.httpProxyPort", SCOPES_TRUSTED},
        {"sandbox.network.socksProxyPort", SCOPES_TRUSTED},
        {"sandbox.network.strictAllowlist", SCOPES_TRUSTED},
        {"sandbox.network.allowManagedDomainsOnly", SCOPES_MANAGED},
        {"sandbox.network.allowAllUnixSockets", SCOPES_TRUSTED},
        {"sandbox.enableWeakerNestedSandbox", SCOPES_TRUSTED},
    };
    ARRAY_EACH(known, KEYS) {
        Setting found = settings_find(settings, known->key, known->scopes, NULL);
        if (!found.value)
            continue;
        const char *value = cJSON_IsFalse(found.value) ? "off" : "on";
        if (cJSON_IsArray(found.value) || cJSON_IsNumber(found.value))
            value = strings_append_owned(&policy->strings, check_alloc(cJSON_PrintUnformatted(found.value)));
        if (cJSON_IsString(found.value))
            value = strings_append_owned(&policy->strings, xstrdup(found.value->valuestring));
        SourceLocation source = settings_locate_key(found.file, found.value);
        VEC_PUSH(&policy->scalar_settings,
                 (ScalarSetting){.key = known->key, .value = value, .source = source});
    }
}

static int add_profiles(Policy *policy, const PolicyOptions *options, Settings *settings,
                        Diagnostics *diagnostics)
{
    VEC_EACH(profile, &options->profile_texts) {
        Bytes text = bytes_from_string(*profile);
        const char *name = strings_append_owned(&policy->strings, bytes_copy(bytes_split_next(&text, '\n')));
        TRY(settings_add_text(settings, SCOPE_PROFILE, name, text, diagnostics));
        buffer_add(&settings->items[settings->len - 1].text, text);
    }
    return 0;
}

int policy_load(const PolicyOptions *options, Diagnostics *diagnostics, Policy **ret)
{
    AUTO(policy_free) Policy *policy = NEW(Policy);
    policy->read_at = policy_get_time_ms();
    rule_tree_init(&policy->paths);
    policy->paths.writes_are_open = policy->network.default_allow = options->guards_agent_process;
    policy->paths.is_walk_bounded = options->bounds_walk;
    TRY(base_directories_find(options, diagnostics, &policy->directories));

    AUTO(settings_clear) Settings settings = {};
    TRY(settings_load(&policy->directories, &options->settings, &policy->settings_paths, diagnostics,
                      &settings));
    TRY(snapshots_update(&policy->snapshots, options, &settings, &policy->settings_paths, diagnostics));
    TRY(add_profiles(policy, options, &settings, diagnostics));
    VEC_EACH(file, &settings) {
        VEC_PUSH(&policy->files, (SourceLocation){.scope = file->scope, .file = file->path});
        schema_list_unused(file, &policy->unused_keys);
        if (options->keeps_texts)
            VEC_PUSH(&policy->texts, EXCHANGE(file->text, (Buffer){}));
    }
    list_scalar_settings(policy, &settings);
    policy->nested_mounts =
        settings_is_true(&settings, "sandbox.enableWeakerNestedSandbox", SCOPES_TRUSTED, diagnostics) ||
        agent_sandbox_is_on(&settings);
    policy->agent_mounts_git_lock = agent_sandbox_find_profile(&settings);

    TRY(preset_apply(policy, &settings, options->guards_agent_process, diagnostics));
    TRY(filesystem_merge(&settings, &policy->directories, &policy->paths, diagnostics));
    TRY(network_merge(&settings, &policy->directories, &policy->network, diagnostics));
    TRY(credentials_merge(&settings, &policy->directories, &policy->network, &policy->credentials,
                          diagnostics));
    TRY(protect_add_rules(policy, diagnostics));
    TRY(fleet_files_protect(&policy->paths, diagnostics));
    bool has_private_home = policy->standard_preset && !options->guards_agent_process && !options->workload;
    AUTO(home_table_clear) HomeTable home_table = {};
    if (has_private_home) {
        session_view_list_hidden(&policy->view.hidden_directories);
        home_table_load(&policy->directories, &home_table);
        home_config_add_files(policy, &home_table);
    }
    if (options->workload) {
        TRY(workload_add_aliases(options->workload, &policy->paths, diagnostics));
    } else {
        TRY(shell_includes_add(policy, 0, /* protects= */ true, diagnostics));
        config_files_mark_user_config(&policy->config_files, 0);
        TRY(git_add_rules(policy, diagnostics));
    }
    TRY(agent_sandbox_allow_state(policy, &settings, diagnostics));
    if (options->workload != WORKLOAD_PODS)
        TRY(rule_tree_follow_links(&policy->paths, diagnostics));
    if (has_private_home)
        home_toolchains_add(policy, &home_table);
    TRY(config_files_finish(policy, diagnostics));
    if (has_private_home)
        home_config_show_files(policy);
    TRY(agent_sandbox_allow_copies(policy, &settings, diagnostics));
    bool can_mount = !options->guards_agent_process || options->workload == WORKLOAD_PODS;
    TRY(validate_masked_files(policy, can_mount, diagnostics));
    if (!options->guards_agent_process && !options->workload) {
        home_agents_show_files(policy, &settings);
        home_paths_finish(policy);
        TRY(session_view_init(policy, diagnostics));
        home_agents_add_directories(policy, &settings);
    }
    TRY(check_resource_exhaustion(diagnostics));
    policy->directories.environment = nullptr;
    *ret = TAKE(policy);
    return 0;
}
