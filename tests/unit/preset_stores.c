#include "fixture.h"
#include "policy/load.h"

POLICY_SUITE(preset_stores);

static Policy *load_for_attach(void)
{
    AUTO(diagnostics_clear) Diagnostics diagnostics = {};
    PolicyOptions options = {.managed_directory = loaded()->directories.managed_directory,
                             .guards_agent_process = true};
    Policy *policy;
    cr_assert_eq(policy_load(&options, &diagnostics, &policy), 0, "%s", diagnostics.error);
    return policy;
}

static const char *const STORES[] = {
    "~/.mozilla/firefox/a1.default/logins.json",
    "~/.config/google-chrome/Profile 2/Cookies",
    "~/snap/chromium/common/chromium/Default/Login Data",
    "~/.var/app/com.bitwarden.desktop/config/Bitwarden/data.json",
    "~/Passwords.kdbx",
    "~/.config/Code - Insiders/User/globalStorage/state.vscdb.backup",
    "~/.config/JetBrains/IntelliJIdea2026.1/c.kdbx",
    "~/.oci/config",
    "~/.local/share/DBeaverData/workspace6/General/.dbeaver/credentials-config.json",
    "~/.config/pypoetry/auth.toml",
};

Test(preset_stores, attach_denies_the_stores_of_an_open_home)
{
    AUTO(policy_free) Policy *policy = load_for_attach();
    ARRAY_EACH(path, STORES)
        cr_assert_eq(get_access(policy, *path), ACCESS_NONE, "%s", *path);
}

Test(preset_stores, attach_without_the_preset_denies_none_of_them)
{
    given(SCOPE_USER, "'credentials': {'preset': 'none'}");
    AUTO(policy_free) Policy *policy = load_for_attach();
    ARRAY_EACH(path, STORES)
        cr_assert_neq(get_access(policy, *path), ACCESS_NONE, "%s", *path);
}

Test(preset_stores, attach_leaves_what_agents_and_builds_need)
{
    static const char *const NEEDED[] = {
        "~/.claude/.credentials.json",
        "~/.claude.json",
        "~/.codex/auth.json",
        "~/.gemini/oauth_creds.json",
        "~/.config/cursor/auth.json",
        "~/.config/Code/User/globalStorage/github.copilot-chat/copilotCli/copilot",
        "~/.config/chromium/Crash Reports/settings.dat",
        "~/.config/.wrangler/logs/wrangler.log",
        "~/.fly/bin/flyctl",
        "~/.pulumi/bin/pulumi",
        "~/.m2/settings.xml",
        "~/.gradle/gradle.properties",
    };
    AUTO(policy_free) Policy *policy = load_for_attach();
    ARRAY_EACH(path, NEEDED)
        cr_assert_neq(get_access(policy, *path), ACCESS_NONE, "%s", *path);
}
