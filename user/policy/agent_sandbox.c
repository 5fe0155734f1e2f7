#include "policy/agent_sandbox.h"

const SettingsFile *agent_sandbox_find_profile(const Settings *settings)
{
    VEC_EACH(profile, settings) {
        const char *key = profile->scope == SCOPE_PROFILE
                              ? json_text(profile->document.root, "ownSandbox.setting")
                              : nullptr;
        VEC_EACH(file, settings)
            if (key && cJSON_IsTrue(settings_get(file, key)))
                return profile;
    }
    return nullptr;
}

bool agent_sandbox_is_on(const Settings *settings)
{
    VEC_EACH(profile, settings)
        if (profile->scope == SCOPE_PROFILE && cJSON_IsTrue(settings_get(profile, "ownSandbox")))
            return true;
    return agent_sandbox_find_profile(settings);
}

bool agent_sandbox_keeps_variable(const Settings *settings, const char *name)
{
    const SettingsFile *profile = agent_sandbox_find_profile(settings);
    JSON_EACH(mask, profile ? settings_get(profile, "sandbox.credentials.envVars") : nullptr)
        if (streq(json_text(mask, "name"), name))
            return true;
    return false;
}
