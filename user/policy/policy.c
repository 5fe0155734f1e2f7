#include "policy/policy.h"

#include "os/process.h"

int64_t policy_get_time_ms(void)
{
    return clock_nanoseconds(CLOCK_REALTIME_COARSE) / 1000000;
}

void policy_free(Policy *policy)
{
    if (!policy)
        return;
    base_directories_clear(&policy->directories);
    strings_clear(&policy->settings_paths);
    free(policy->files.items);
    VEC_EACH(text, &policy->texts)
        buffer_clear(text);
    free(policy->texts.items);
    snapshots_clear(&policy->snapshots);
    free(policy->scalar_settings.items);
    strings_clear(&policy->unused_keys);
    rule_tree_clear(&policy->paths);
    credentials_clear(&policy->credentials);
    network_clear(&policy->network);
    config_files_clear(&policy->config_files);
    strings_clear(&policy->home_paths);
    strings_clear(&policy->home_copies);
    session_view_clear(&policy->view);
    strings_clear(&policy->strings);
    free(policy);
}
